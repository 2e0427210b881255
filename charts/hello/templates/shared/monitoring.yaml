{{- $monitoring := .Values.monitoring }}
{{- $id := list . "metrics" }}
{{- $job := include "webhook.name" $id }}
{{- $metadata := include "webhook.metadata" $id | fromYaml }}
{{- $_ := merge $metadata.labels $monitoring.labels }}
{{- /* Confines each query to this release, whose fullname is unique in the cluster. kustomize may change its namespace. */}}
{{- $ours := printf "job=%q" $job }}
{{- $secure := $monitoring.secure | default dict }}

{{- if and $secure.enabled (dig "create" true (.Values.rbac | default dict)) }}
{{- $reader := list . "metrics-reader" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "webhook.clusterMetadata" $reader | nindent 2 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- with $secure.readers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "webhook.clusterMetadata" $reader | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "webhook.name" $reader }}
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- else if and (not $secure.enabled) (or $secure.readers $secure.secretName) }}
{{- fail "monitoring.secure.readers and secretName do nothing without monitoring.secure.enabled=true" }}
{{- end }}

{{- if $monitoring.serviceMonitor.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "webhook.metadata" $id | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- omit (include "webhook.selector" $id | fromYaml) "app.kubernetes.io/component" | toYaml | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "webhook.selector" $id | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ $monitoring.serviceMonitor.interval }}
      {{- if $secure.enabled }}
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        {{- with $secure.secretName }}
        serverName: {{ $job }}.{{ $.Release.Namespace }}.svc
        ca: {secret: {name: {{ quote . }}, key: ca.crt}}
        {{- else }}
        insecureSkipVerify: true
        {{- end }}
      {{- end }}
{{- end }}

{{- if $monitoring.alerts.enabled }}
{{- if not $monitoring.serviceMonitor.enabled }}
{{- fail "monitoring.alerts needs monitoring.serviceMonitor.enabled=true, or its alerts would have no metrics" }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  groups:
    - name: {{ include "webhook.fullname" . }}
      rules:
        {{- /* Our own day-long certificate is renewed with eight hours to spare; any other needs a person's time. */}}
        {{- $margin := eq .Values.certificates.mode "self-managed" | ternary "3600" "7 * 86400" }}
        {{- include "webhook.alerts" (dict "ours" $ours "margin" $margin "controller" .Values.controller) | nindent 8 }}
{{- end }}

{{- if $monitoring.dashboard.enabled }}
{{- $_ := merge $metadata.labels $monitoring.dashboard.labels }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- toYaml $metadata | nindent 2 }}
data:
  {{ include "webhook.fullname" . }}.json: |
    {{- include "webhook.dashboard" (dict "root" . "ours" $ours "controller" .Values.controller) | nindent 4 }}
{{- end }}
