{{- define "hello.controllerClusterRules" }}
- apiGroups: [examples.com]
  resources: [hellos]
  verbs: [list, watch]
- apiGroups: [examples.com]
  resources: [hellos/status]
  verbs: [patch]
# For owner references that block their owner's deletion.
- apiGroups: [examples.com]
  resources: [hellos/finalizers]
  verbs: [update]
- apiGroups: [""]
  resources: [configmaps, services]
  verbs: [get, list, watch, create, patch]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list, watch, create, patch, delete]
# Annotating a pod makes the kubelet refresh its greeting at once.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, patch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
{{- end }}

{{- define "hello.controllerRules" }}
# For the dry runs that decide its readiness.
- apiGroups: [examples.com]
  resources: [hellos]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "webhook.name" (list . "controller") }}]
  verbs: [get, update]
{{- end }}

{{- include "webhook.account" (dict "root" . "component" "controller"
  "ClusterRole" (include "hello.controllerClusterRules" .) "Role" (include "hello.controllerRules" .)) }}
