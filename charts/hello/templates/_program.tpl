{{- define "hello.program" -}}
command: /hello-webhook
args: []
serveArgs: {{ include "hello.policyArgs" . }}
crds: [{group: examples.com, plural: hellos, scope: Namespaced}]
unmanaged: ca-bundle
{{- end }}

{{/* The webhook and the controller enforce the same policy. */}}
{{- define "hello.policyArgs" -}}
{{- $args := list }}
{{- with .Values.policy }}
{{- range $flag, $values := dict "image" .allowedImages "pod-annotation" .allowedPodAnnotations "service-type" .allowedServiceTypes }}
{{- range $values }}
{{- $args = append $args (printf "--allowed-%s=%s" $flag .) }}
{{- end }}
{{- end }}
{{- end }}
{{- toJson $args }}
{{- end }}
