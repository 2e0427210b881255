{{- $crd := .Files.Get "files/hellos.yaml" | fromYaml }}

{{- with .Values.commonLabels }}
{{- $_ := set $crd.metadata "labels" (merge ($crd.metadata.labels | default dict) .) }}
{{- end }}

{{- $annotations := $crd.metadata.annotations }}
{{- $_ := set $annotations "crdhook.dev/managed" "false" }}
{{- if .Values.keep }}
{{- $_ := set $annotations "helm.sh/resource-policy" "keep" }}
{{- $_ := set $annotations "argocd.argoproj.io/sync-options" "Delete=false" }}
{{- end }}
{{- with .Values.retiredVersions }}
{{- $_ := set $annotations "crdhook.dev/retired-versions" (join "," .) }}
{{- end }}

{{- $versions := list }}
{{- range $crd.spec.versions }}
{{- if has .name $.Values.unservedVersions }}
{{- $_ := set . "served" false }}
{{- end }}
{{- /* Kubernetes 1.30 drops them, and then counts every apply as a change. */}}
{{- if semverCompare "<1.31.0-0" $.Capabilities.KubeVersion.Version }}
{{- $_ := unset . "selectableFields" }}
{{- end }}
{{- if not (has .name $.Values.retiredVersions) }}
{{- $versions = append $versions . }}
{{- end }}
{{- end }}
{{- $_ := set $crd.spec "versions" $versions }}

{{- /* No caBundle: the webhook writes it. The block stays even for one version, since Helm cannot remove that field. */}}
{{- $service := $crd.spec.conversion.webhook.clientConfig.service }}
{{- $_ := set $service "name" .Values.service.name }}
{{- $_ := set $service "namespace" (.Values.service.namespace | default .Release.Namespace) }}
{{- $_ := set $service "port" (int .Values.service.port) }}
{{- toYaml $crd }}
