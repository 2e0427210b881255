{{/*
This folder is linked into the templates of charts/hello and charts/crdhook. Each of them defines "<chart>.program":

  command: the executable
  args: what every subcommand needs
  serveArgs: what only `serve` needs
  volumes, volumeMounts: where those arguments point
  crds: a list of {group, plural, scope}
  unmanaged: the value of --manage-crd when crds.manage is false

The chart is named by an annotation, since an alias in a parent chart changes .Chart.Name.
*/}}
{{- define "webhook.program" -}}
{{ include (print (index .Chart.Annotations "crdhook.dev/chart") ".program") . }}
{{- end }}

{{/* At most 38 characters, so that a pod's name keeps its template's hash. Never starts with a digit, for Services. */}}
{{- define "webhook.fullname" -}}
{{- $name := .Release.Name }}
{{- if regexMatch "^[0-9]" $name }}
{{- $name = printf "%s-%s" .Chart.Name $name }}
{{- else if not (contains .Chart.Name $name) }}
{{- $name = printf "%s-%s" $name .Chart.Name }}
{{- end }}
{{- $name = .Values.fullnameOverride | default $name | lower | replace "." "-" }}
{{- if gt (len $name) 38 }}
{{- $name = printf "%s-%s" (trunc 31 $name) (sha256sum $name | trunc 6) }}
{{- end }}
{{- $name }}
{{- end }}

{{/* This and the next few take (list $ "component"). */}}
{{- define "webhook.name" -}}
{{ include "webhook.fullname" (first .) }}-{{ last . }}
{{- end }}

{{- define "webhook.selector" -}}
app.kubernetes.io/name: {{ (first .).Chart.Name }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "webhook.labels" -}}
{{ include "webhook.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "webhook.clusterMetadata" -}}
name: {{ include "webhook.name" . }}
labels:
  {{- include "webhook.labels" . | nindent 2 }}
{{- end }}

{{- define "webhook.metadata" -}}
namespace: {{ (first .).Release.Namespace | quote }}
{{ include "webhook.clusterMetadata" . }}
{{- end }}

{{- define "webhook.image" -}}
{{- with .Values.image -}}
{{ .repository }}:{{ .tag | default $.Chart.AppVersion | toString }}{{ with .digest }}@{{ . }}{{ end }}
{{- end }}
{{- end }}

{{/* The names of the CRDs, as a JSON list. */}}
{{- define "webhook.crdNames" -}}
{{- $names := list }}
{{- range (include "webhook.program" . | fromYaml).crds }}
{{- $names = append $names (printf "%s.%s" .plural .group) }}
{{- end }}
{{- toJson $names }}
{{- end }}

{{/* A service account with its roles. Takes (dict "root" $ "component" NAME "ClusterRole" RULES "Role" RULES). */}}
{{- define "webhook.account" -}}
{{- $id := list .root .component -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "webhook.metadata" $id | nindent 2 }}
{{- range $kind, $rules := pick . "ClusterRole" "Role" }}
{{- $metadata := include (eq $kind "Role" | ternary "webhook.metadata" "webhook.clusterMetadata") $id }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- $metadata | nindent 2 }}
rules:
  {{- $rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "webhook.name" $id }}
subjects:
  - kind: ServiceAccount
    name: {{ include "webhook.name" $id }}
    namespace: {{ $.root.Release.Namespace | quote }}
{{- end }}
{{- end }}

{{/* The end of each chart's notes. */}}
{{- define "webhook.notes" -}}
{{- $namespace := .Release.Namespace }}
{{- $name := include "webhook.name" (list . "webhook") }}
{{- if .Values.doctor.enabled -}}
Check the installation:
  helm test {{ .Release.Name }} -n {{ $namespace }} --logs
{{ end }}
{{- if eq .Values.certificates.mode "self-managed" }}
Certificates renew by themselves. To rotate the CA now:
  kubectl -n {{ $namespace }} annotate secret {{ $name }}-ca crdhook.dev/rotate=now
{{ end }}
{{- if lt (int .Values.webhook.replicaCount) 2 }}
WARNING: with fewer than two webhook replicas, calls fail whenever the pod is gone.
{{ end }}
Uninstalling keeps the CRDs and their objects. Migrate first, so that none needs the webhook:
  helm upgrade {{ .Release.Name }} CHART -n {{ $namespace }} --reuse-values --set migration.enabled=true --wait
{{- end }}
