{{- define "webhook.doctorClusterRules" }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: {{ include "webhook.crdNames" . }}
  verbs: [get]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  verbs: [list]
{{- range (include "webhook.program" . | fromYaml).crds }}
- apiGroups: [{{ .group }}]
  resources: [{{ .plural }}]
  verbs: [list{{ if eq .scope "Cluster" }}, create{{ end }}]
{{- end }}
{{- end }}

{{- define "webhook.doctorRules" }}
# In a Role, this reads only the Role's own namespace.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
- apiGroups: [""]
  resources: [services]
  resourceNames: [{{ include "webhook.name" (list . "webhook") }}]
  verbs: [get]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list]
{{- range (include "webhook.program" . | fromYaml).crds }}
# RBAC has no verb for a dry run alone.
- apiGroups: [{{ .group }}]
  resources: [{{ .plural }}]
  verbs: [create]
{{- end }}
{{- end }}

{{- if .Values.doctor.enabled }}
{{ include "webhook.account" (dict "root" . "component" "doctor"
  "ClusterRole" (include "webhook.doctorClusterRules" .) "Role" (include "webhook.doctorRules" .)) }}
---
apiVersion: v1
kind: Pod
metadata:
  {{- include "webhook.metadata" (list . "doctor") | nindent 2 }}
  annotations:
    helm.sh/hook: test{{ if .Values.doctor.onInstall }},post-install,post-upgrade{{ end }}
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- $args := list "doctor" (printf "--wait=%s" .Values.doctor.wait) }}
  {{- include "webhook.task" (dict "root" . "component" "doctor" "args" $args) | nindent 2 }}
{{- end }}
