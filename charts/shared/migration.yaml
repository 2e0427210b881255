{{- define "webhook.migrationRules" }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions, customresourcedefinitions/status]
  resourceNames: {{ include "webhook.crdNames" . }}
  verbs: [get, patch, update]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  verbs: [list]
{{- range (include "webhook.program" . | fromYaml).crds }}
- apiGroups: [{{ .group }}]
  resources: [{{ .plural }}, {{ .plural }}/status]
  verbs: [get, list, patch]
{{- end }}
{{- with .Values.migration.extraRules }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- if .Values.migration.enabled }}
{{- $args := list "migrate" "--wait=5m" }}
{{- range .Values.migration.retire }}
{{- $args = append $args (printf "--retire=%s" .) }}
{{- end }}
{{- if .Values.migration.retire }}
{{- range .Values.migration.drop }}
{{- $args = append $args (printf "--drop=%s" .) }}
{{- end }}
{{- end }}
{{- range .Values.migration.disown }}
{{- $args = append $args (printf "--disown=%s" .) }}
{{- end }}
{{- if and .Values.migration.retire .Values.migration.ifUnused }}
{{- $args = append $args "--if-unused" }}
{{- end }}
{{ include "webhook.account" (dict "root" . "component" "migrate" "ClusterRole" (include "webhook.migrationRules" .)) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "webhook.metadata" (list . "migrate") | nindent 2 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  backoffLimit: 2
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels:
        {{- include "webhook.labels" (list . "migrate") | nindent 8 }}
    spec:
      {{- include "webhook.task" (dict "root" . "component" "migrate" "args" $args) | nindent 6 }}
{{- else if .Values.migration.retire }}
{{- fail "migration.retire does nothing without migration.enabled=true" }}
{{- end }}
