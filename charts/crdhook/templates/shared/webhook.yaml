{{- $id := list . "webhook" }}
{{- $name := include "webhook.name" $id }}
{{- $program := include "webhook.program" . | fromYaml }}
{{- $webhook := .Values.webhook }}
{{- $certificates := .Values.certificates }}

{{- if ne (len (list (int $webhook.ports.https) (int $webhook.ports.health) (int $webhook.ports.metrics) | uniq)) 3 }}
{{- fail "webhook.ports: https, health and metrics clash; give each its own port" }}
{{- end }}
{{- range $key, $port := $webhook.ports }}
{{- if and $webhook.hostNetwork (has (int $port) (list 10248 10249 10250 10256)) }}
{{- fail (printf "webhook.ports.%s: the kubelet or kube-proxy holds port %d on the host's network; choose another" $key (int $port)) }}
{{- end }}
{{- end }}
{{- if ne (eq $certificates.mode "secret") (not (empty $certificates.secretName)) }}
{{- fail "certificates.mode=secret and certificates.secretName go together: set both or neither" }}
{{- end }}

{{- if and $webhook.hostNetwork (dig "countNodes" true $webhook) }}
{{- include "webhook.requireNodes" $webhook }}
{{- end }}

{{- /* The kubelet fills in the namespace, so that kustomize can move a rendering to another. */}}
{{- $args := concat (list "serve") $program.args $program.serveArgs (list
  (printf "--service=$(POD_NAMESPACE)/%s:%d" $name (int $webhook.servicePort))
  (printf "--webhook-bind-address=:%d" (int $webhook.ports.https))
  (printf "--webhook-configuration=%s" $name)
  (printf "--manage-crd=%s" (.Values.crds.manage | ternary "all" $program.unmanaged))
  (printf "--failure-policy=%s" $webhook.failurePolicy)
  (printf "--timeout-seconds=%d" (int $webhook.timeoutSeconds))
  (printf "--shutdown-delay=%ds" (int $webhook.shutdownDelaySeconds))
) }}
{{- with $webhook.namespaceSelector }}
{{- $args = append $args (printf "--namespace-selector=%s" (toJson .)) }}
{{- end }}
{{- with $webhook.objectSelector }}
{{- $args = append $args (printf "--object-selector=%s" (toJson .)) }}
{{- end }}

{{- $volumes := $program.volumes | default list }}
{{- $mounts := $program.volumeMounts | default list }}
{{- if eq $certificates.mode "self-managed" }}
{{- $args = concat $args (list
  (printf "--ca-secret=$(POD_NAMESPACE)/%s-ca" $name)
  (printf "--certificate-lifetime=%s" $certificates.lifetime)
  (printf "--ca-lifetime=%s" $certificates.caLifetime)
  (printf "--ca-rotation-pause=%s" $certificates.rotationPause)
) }}
{{- else }}
{{- $args = append $args "--webhook-cert-path=/etc/webhook/tls" }}
{{- $secret := $certificates.secretName | default (printf "%s-tls" $name) }}
{{- $volumes = append $volumes (dict "name" "tls" "secret" (dict "secretName" $secret)) }}
{{- $mounts = append $mounts (dict "name" "tls" "mountPath" "/etc/webhook/tls" "readOnly" true) }}
{{- end }}
{{- with $certificates.clientCAConfigMap }}
{{- $args = append $args "--client-ca-file=/etc/webhook/client-ca/ca.crt" }}
{{- $volumes = append $volumes (dict "name" "client-ca" "configMap" (dict "name" .)) }}
{{- $mounts = append $mounts (dict "name" "client-ca" "mountPath" "/etc/webhook/client-ca" "readOnly" true) }}
{{- end }}

{{- include "webhook.deployment" (dict "root" . "component" "webhook" "values" $webhook
  "command" $program.command "args" $args "volumes" $volumes "volumeMounts" $mounts) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "webhook.metadata" $id | nindent 2 }}
spec:
  selector:
    {{- include "webhook.selector" $id | nindent 4 }}
  ports:
    - {name: https, port: {{ $webhook.servicePort }}, targetPort: https}
{{- range list "Mutating" "Validating" }}
---
# The webhook fills this in once it can answer, so no call goes to a pod that is not there or to a route it lacks.
# The chart owns the object, so uninstalling removes it.
apiVersion: admissionregistration.k8s.io/v1
kind: {{ . }}WebhookConfiguration
metadata:
  {{- include "webhook.clusterMetadata" $id | nindent 2 }}
{{- end }}
