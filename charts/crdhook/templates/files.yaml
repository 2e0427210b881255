{{- range $kind, $files := dict "rules" .Values.rules "crd" .Values.crds.files }}
{{- range $name, $text := $files }}
{{- if gt (len $text) 1048000 }}
{{- fail (printf "the %s file %s is too large for a ConfigMap (1 MiB); split it, or give it as compact JSON" $kind $name) }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "crdhook.configMapName" (list $ $kind $name $text) }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "webhook.labels" (list $ "webhook") | nindent 4 }}
immutable: true
{{ dict "data" (dict "file" $text) | toYaml }}
{{- end }}
{{- end }}
