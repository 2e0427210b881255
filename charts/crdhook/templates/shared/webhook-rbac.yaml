{{- define "webhook.clusterRules" }}
{{- $crds := (include "webhook.program" . | fromYaml).crds }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: {{ include "webhook.crdNames" . }}
  verbs: [get, list, watch, update{{ if .Values.crds.manage }}, create, patch{{ end }}]
{{- if gt (len $crds) 1 }}
# One watch for them all cannot be confined by name.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [list, watch]
{{- end }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [{{ include "webhook.name" (list . "webhook") }}]
  verbs: [get, list, watch, update]
# Its own pods, and whether another release that has the CRD is alive.
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list]
{{- range $crds }}
# It reads one to judge /scale, tries them all before it changes the CRD, and patches those whose saved fields are stale.
- apiGroups: [{{ .group }}]
  resources: [{{ .plural }}]
  verbs: [get, list, patch]
{{- end }}
{{- end }}

{{- define "webhook.rules" }}
{{- if eq .Values.certificates.mode "self-managed" }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ include "webhook.name" (list . "webhook") }}-ca]
  verbs: [get, list, watch, update, create, patch]
{{- end }}
{{- end }}

{{- include "webhook.account" (dict "root" . "component" "webhook"
  "ClusterRole" (include "webhook.clusterRules" .) "Role" (include "webhook.rules" .)) }}
