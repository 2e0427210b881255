{{- define "hello.reconcileRules" }}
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
# It deletes neither. But some clusters let only those who may delete an object change its owner, as after a restore.
- apiGroups: [""]
  resources: [configmaps, services]
  verbs: [get, list, watch, create, patch, delete]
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

{{- $id := list . "controller" }}
{{- $reconcile := include "hello.reconcileRules" . }}
{{- $namespaces := .Values.controller.watchNamespaces }}
{{- include "webhook.account" (dict "root" . "component" "controller"
  "ClusterRole" (empty $namespaces | ternary $reconcile "") "Role" (include "hello.controllerRules" .)) }}
{{- range $namespaces }}
{{- include "webhook.grant" (dict "id" $id "name" (include "webhook.name" (list $ "reconcile")) "namespace" . "rules" $reconcile) }}
{{- end }}
