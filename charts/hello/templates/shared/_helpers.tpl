{{/*
Edit these templates in charts/shared only: `make generate` copies them into charts/hello and charts/crdhook.
Each of those defines "<chart>.program":

  command: the executable
  args: what every subcommand needs
  serveArgs: what only `serve` needs
  volumes, volumeMounts: where those arguments point
  crds: a list of {group, plural, scope}
  unmanaged: the value of --manage-crd when crds.manage is false

The chart is named by an annotation, since an alias in a parent chart changes .Chart.Name.

`helm upgrade --reuse-values` ignores a new chart's defaults. So a value that an earlier chart lacked may be absent, and
is read with `dig` or in parentheses.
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
{{- $labels := include "webhook.selector" . | fromYaml }}
{{- $_ := set $labels "app.kubernetes.io/version" (first .).Chart.AppVersion }}
{{- $_ := set $labels "app.kubernetes.io/managed-by" (first .).Release.Service }}
{{- merge $labels ((first .).Values.commonLabels | default dict) | toYaml }}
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
{{- if .Values.webhook.hostNetwork }}
On the host's network each webhook pod needs a node to itself. With fewer than {{ .Values.webhook.replicaCount }} such nodes, a pod stays
Pending and no rollout can finish. A rollout stops one pod before it starts the next.
{{ end }}
{{- if or .Values.webhook.namespaceSelector .Values.webhook.objectSelector }}
Objects that the webhook's selectors leave out get neither defaults nor validation. If they leave out the namespace
{{ $namespace }}, the dry runs that check this installation test conversion only.
{{ end }}
Uninstalling keeps the CRDs and their objects. Migrate first, so that none needs the webhook:
  helm upgrade {{ .Release.Name }} CHART -n {{ $namespace }} --reuse-values --set migration.enabled=true --wait
{{- end }}
