{{/* The `serviceAccount` values of a component, as YAML, with their defaults. Takes (list $ "component"). */}}
{{- define "webhook.accountValues" -}}
{{- $key := eq (last .) "migrate" | ternary "migration" (last .) }}
{{- $given := (get (first .).Values $key).serviceAccount | default dict }}
{{- $create := dig "create" true $given }}
{{- if not (or $create $given.name) }}
{{- fail (printf "%s.serviceAccount.create=false needs the name of your account in %s.serviceAccount.name" $key $key) }}
{{- end }}
{{- dict "create" $create "name" ($given.name | default (include "webhook.name" .)) "annotations" $given.annotations | toYaml }}
{{- end }}

{{/* A service account with its roles. Takes (dict "root" $ "component" NAME "ClusterRole" RULES "Role" RULES). */}}
{{- define "webhook.account" -}}
{{- $id := list .root .component }}
{{- $account := include "webhook.accountValues" $id | fromYaml }}
{{- if $account.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote $account.name }}
  namespace: {{ quote .root.Release.Namespace }}
  labels:
    {{- include "webhook.labels" $id | nindent 4 }}
  {{- with $account.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- range $kind, $rules := pick . "ClusterRole" "Role" }}
{{- $namespace := eq $kind "Role" | ternary $.root.Release.Namespace "" }}
{{- if $rules }}
{{- include "webhook.grant" (dict "id" $id "name" (include "webhook.name" $id) "namespace" $namespace "rules" $rules) }}
{{- end }}
{{- end }}
{{- end }}

{{/*
A role, bound to a component's account. With no namespace it is a ClusterRole.
Takes (dict "id" (list $ "component") "name" NAME "namespace" NAMESPACE "rules" RULES).
*/}}
{{- define "webhook.grant" -}}
{{- $root := first .id }}
{{- if and (trim .rules) (dig "create" true ($root.Values.rbac | default dict)) }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" .name "labels" (include "webhook.labels" .id | fromYaml) }}
{{- with .namespace }}
{{- $_ := set $metadata "namespace" . }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ (include "webhook.accountValues" .id | fromYaml).name | quote }}
    namespace: {{ quote $root.Release.Namespace }}
{{- end }}
{{- end }}
