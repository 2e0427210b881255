{{- $monitoring := .Values.monitoring }}
{{- $id := list . "metrics" }}
{{- $job := include "webhook.name" $id }}
{{- $metadata := include "webhook.metadata" $id | fromYaml }}
{{- $_ := merge $metadata.labels $monitoring.labels }}
{{- /* Every query is confined to this release. */}}
{{- $ours := printf "namespace=%q,job=%q" .Release.Namespace $job }}

{{- if $monitoring.serviceMonitor.enabled }}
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
  {{ .Release.Namespace }}-{{ include "webhook.fullname" . }}.json: |
    {{- include "webhook.dashboard" (dict "root" . "ours" $ours "controller" .Values.controller) | nindent 4 }}
{{- end }}
