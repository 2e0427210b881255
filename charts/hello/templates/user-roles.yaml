{{- if dig "create" true .Values.rbac }}
{{- range $role, $verbs := dict "view" "get, list, watch" "edit" "get, list, watch, create, update, patch, delete, deletecollection" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "webhook.clusterMetadata" (list $ $role) | nindent 2 }}
    {{- if $.Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    {{- end }}
rules:
  - apiGroups: [examples.com]
    resources: [hellos, hellos/scale]
    verbs: [{{ $verbs }}]
  - apiGroups: [examples.com]
    resources: [hellos/status]
    verbs: [get]
{{- end }}
{{- end }}
