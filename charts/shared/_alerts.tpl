{{/*
The counters of a selector that rose in the last five minutes. `increase` alone misses a counter whose first sample is
already above zero, as when a new pod fails before its first scrape.
*/}}
{{- define "webhook.rose" -}}
increase({{ . }}[5m]) > 0 or ({{ . }} > 0 unless last_over_time({{ . }}[1h] offset 5m))
{{- end }}

{{/* Takes (dict "ours" LABEL-MATCHERS "margin" SECONDS-BEFORE-EXPIRY "controller" WHETHER-THERE-IS-ONE). */}}
{{- define "webhook.alerts" -}}
- alert: CrdhookDown
  expr: absent(controller_runtime_webhook_requests_total{ {{- .ours -}} })
  for: 2m
  labels: {severity: critical}
  annotations:
    summary: No webhook pod can be scraped. If none is running, requests for its CRDs fail.
    description: Run `doctor`, or `helm test`.
- alert: CrdhookRequestsFailing
  expr: sum by (webhook) ({{ include "webhook.rose" (printf `controller_runtime_webhook_requests_total{%s,code=~"5.."}` .ours) }})
  labels: {severity: critical}
  annotations:
    summary: The webhook answers the API server with errors.
    description: Read its log. A 503 names the limit that was reached.
- alert: CrdhookConversionsFailing
  expr: sum({{ include "webhook.rose" (printf "crdhook_conversion_failures_total{%s}" .ours) }})
  labels: {severity: critical}
  annotations:
    summary: Objects cannot be converted, so lists and watches fail.
    description: The CRD probably has a version that this release does not know. Upgrade the webhook.
- alert: CrdhookCertificateExpiring
  expr: min by (certificate) (crdhook_certificate_expiry_timestamp_seconds{ {{- .ours -}} }) - time() < {{ .margin }}
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: The webhook's certificate or CA is past its time for renewal.
    description: Read its log, or renew the certificate at its source.
- alert: CrdhookRegistrationFailing
  expr: sum(rate(crdhook_registration_errors_total{ {{- .ours -}} }[5m])) > 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: The webhook cannot keep its CRDs, configurations or CA up to date.
    description: Its log has the API server's answer.
{{- if .controller }}
- alert: HelloControllerHasNoLeader
  expr: absent(leader_election_master_status{ {{- .ours -}} } == 1)
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: No controller is acting on Hellos.
    description: See whether its pod runs, and read its log.
- alert: HelloReconcilesFailing
  expr: sum(rate(controller_runtime_reconcile_errors_total{ {{- .ours -}} }[5m])) > 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: The controller keeps failing on some Hello.
    description: Its log names the Hello.
{{- end }}
{{- end }}
