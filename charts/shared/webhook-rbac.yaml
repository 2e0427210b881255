{{- define "webhook.clusterRules" }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: {{ include "webhook.crdNames" . }}
  verbs: [get, watch, update{{ if .Values.crds.manage }}, create, patch{{ end }}]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [{{ include "webhook.name" (list . "webhook") }}]
  verbs: [get, watch, update]
{{- end }}

{{- define "webhook.rules" }}
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list]
{{- if eq .Values.certificates.mode "self-managed" }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ include "webhook.name" (list . "webhook") }}-ca]
  verbs: [get, watch, update, create, patch]
{{- end }}
{{- end }}

{{- include "webhook.account" (dict "root" . "component" "webhook"
  "ClusterRole" (include "webhook.clusterRules" .) "Role" (include "webhook.rules" .)) }}
