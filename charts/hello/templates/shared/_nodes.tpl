{{/*
Fails if the cluster has too few nodes for pods that each need one to themselves. Takes a component's values.
Affinity and particular tolerations are not weighed, so the count may be too high but never too low. With no cluster,
as in `helm template`, there is no node to count and nothing is refused.
*/}}
{{- define "webhook.requireNodes" -}}
{{- $nodes := (lookup "v1" "Node" "" "").items }}
{{- $usable := 0 }}
{{- range $node := $nodes }}
{{- $fits := true }}
{{- range $key, $value := $.nodeSelector }}
{{- $fits = and $fits (eq (get ($node.metadata.labels | default dict) $key) (toString $value)) }}
{{- end }}
{{- range ($node.spec).taints }}
{{- /* Kubernetes' own taints, such as a cordon's, come and go. */}}
{{- $lasting := not (hasPrefix "node.kubernetes.io/" .key) }}
{{- if and $lasting (ne .effect "PreferNoSchedule") (not $.tolerations) }}
{{- $fits = false }}
{{- end }}
{{- end }}
{{- $usable = add $usable ($fits | ternary 1 0) }}
{{- end }}
{{- if and $nodes (lt $usable (int .replicaCount)) }}
{{- fail (printf "webhook.hostNetwork needs a node for each of %d replicas, and the cluster has %d that they may use, so no rollout could finish. Lower webhook.replicaCount, or set webhook.countNodes=false if more nodes will come" (int .replicaCount) $usable) }}
{{- end }}
{{- end }}
