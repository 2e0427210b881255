{{/*
Each file has a ConfigMap to itself, as one holds only 1 MiB. Its name follows its contents, so a change rolls the pods
and no running pod sees half of one. Takes (list $ KIND NAME TEXT).
*/}}
{{- define "crdhook.configMapName" -}}
{{ include "webhook.fullname" (first .) }}-{{ index . 1 }}-{{ index . 2 }}-{{ last . | sha256sum | trunc 8 }}
{{- end }}

{{- define "crdhook.program" -}}
{{- if not (and .Values.rules .Values.crds.files) }}
{{- fail "give the rules and their CRDs: --set-file rules.NAME=RULES.yaml --set-file crds.files.NAME=CRD.yaml" }}
{{- end }}
{{- $args := list }}
{{- $sources := list }}
{{- range $kind, $files := dict "rules" .Values.rules "crd" .Values.crds.files }}
{{- range $name, $text := $files }}
{{- $path := printf "%s/%s.yaml" $kind $name }}
{{- $args = append $args (printf "--%s=/etc/crdhook/%s" $kind $path) }}
{{- $configMap := include "crdhook.configMapName" (list $ $kind $name $text) }}
{{- $sources = append $sources (dict "configMap" (dict "name" $configMap "items" (list (dict "key" "file" "path" $path)))) }}
{{- end }}
{{- end }}

{{- /* RBAC must name the CRDs. */}}
{{- $crds := list }}
{{- range $name, $text := .Values.crds.files }}
{{- $before := len $crds }}
{{- range regexSplit "(?m)^---.*$" $text -1 }}
{{- $document := fromYaml . }}
{{- range $document.items | default (list $document) }}
{{- if eq (toString .kind) "CustomResourceDefinition" }}
{{- $crds = append $crds (dict "group" .spec.group "plural" .spec.names.plural "scope" .spec.scope) }}
{{- end }}
{{- end }}
{{- end }}
{{- if eq (len $crds) $before }}
{{- fail (printf "crds.files.%s holds no CustomResourceDefinition; give a file's contents, with --set-file" $name) }}
{{- end }}
{{- end -}}

command: /crdhook
args: {{ toJson $args }}
serveArgs: []
volumes: [{name: files, projected: {sources: {{ toJson $sources }}}}]
volumeMounts: [{name: files, mountPath: /etc/crdhook, readOnly: true}]
crds: {{ toJson $crds }}
unmanaged: conversion
{{- end }}
