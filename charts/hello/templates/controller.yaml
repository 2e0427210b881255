{{- if eq (int .Values.controller.ports.health) (int .Values.controller.ports.metrics) }}
{{- fail "controller.ports: health and metrics clash; give each its own port" }}
{{- end }}
{{- $args := concat (include "hello.policyArgs" . | fromJsonArray) (list
  (printf "--echo-image=%s" (include "webhook.image" .))
  (printf "--echo-image-pull-policy=%s" .Values.image.pullPolicy)
  "--leader-elect"
  (printf "--leader-election-id=%s" (include "webhook.name" (list . "controller")))
) }}
{{- range .Values.imagePullSecrets }}
{{- $args = append $args (printf "--echo-image-pull-secret=%s" .name) }}
{{- end }}
{{- range .Values.controller.watchNamespaces }}
{{- $args = append $args (printf "--watch-namespace=%s" .) }}
{{- end }}
{{- with .Values.controller.customImageUser }}
{{- $args = append $args (printf "--custom-image-user=%v" (kindIs "string" . | ternary . (int64 .))) }}
{{- end }}
{{- if or .Values.webhook.namespaceSelector .Values.webhook.objectSelector }}
{{- /* The selectors may leave out the dry runs that decide its readiness. */}}
{{- $args = append $args "--ready-without-defaults" }}
{{- end }}
{{- include "webhook.deployment" (dict "root" . "component" "controller" "values" .Values.controller
  "command" "/hello-controller" "args" $args) }}
