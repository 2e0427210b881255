{{/* OURS stands for this release's label matchers. */}}
{{- define "webhook.panels" -}}
- title: Requests
  unit: reqps
  query: sum by (webhook, code) (rate(controller_runtime_webhook_requests_total{OURS}[$__rate_interval]))
- title: Latency, 99th percentile
  unit: s
  query: histogram_quantile(0.99, sum by (webhook, le) (rate(controller_runtime_webhook_latency_seconds_bucket{OURS}[$__rate_interval])))
- title: Requests in flight
  unit: short
  query: sum by (webhook) (controller_runtime_webhook_requests_in_flight{OURS})
- title: Conversions
  unit: ops
  query: sum by (crd, from, to) (rate(crdhook_conversions_total{OURS}[$__rate_interval]))
- title: Saved annotations on an object, 99th percentile
  unit: bytes
  query: histogram_quantile(0.99, sum by (crd, le) (rate(crdhook_saved_bytes_bucket{OURS}[$__rate_interval])))
- title: Denials
  unit: reqps
  query: sum by (webhook, reason) (rate(crdhook_denials_total{OURS}[$__rate_interval]))
- title: Calls refused at a limit
  unit: reqps
  query: sum by (limit) (rate(crdhook_limit_refusals_total{OURS}[$__rate_interval]))
- title: Panics
  unit: ops
  query: sum(rate(controller_runtime_webhook_panics_total{OURS}[$__rate_interval]))
- title: Time until certificates expire
  unit: s
  query: min by (certificate) (crdhook_certificate_expiry_timestamp_seconds{OURS}) - time()
{{- if .controller }}
- title: Reconciles
  unit: ops
  query: sum by (result) (rate(controller_runtime_reconcile_total{OURS}[$__rate_interval]))
- title: Reconcile time, 99th percentile
  unit: s
  query: histogram_quantile(0.99, sum by (le) (rate(controller_runtime_reconcile_time_seconds_bucket{OURS}[$__rate_interval])))
- title: Leading controllers
  unit: short
  query: sum(leader_election_master_status{OURS})
{{- end }}
{{- end }}

{{/* Grafana's JSON, three panels to a row. Takes (dict "root" $ "ours" LABEL-MATCHERS "controller" WHETHER-THERE-IS-ONE). */}}
{{- define "webhook.dashboard" -}}
{{- $source := dict "type" "prometheus" "uid" "${datasource}" }}
{{- $panels := list }}
{{- range $index, $panel := include "webhook.panels" . | fromYamlArray }}
{{- $panels = append $panels (dict
  "id" (add1 $index)
  "type" "timeseries"
  "title" $panel.title
  "datasource" $source
  "gridPos" (dict "w" 8 "h" 8 "x" (mul 8 (mod $index 3)) "y" (mul 8 (div $index 3)))
  "fieldConfig" (dict "defaults" (dict "unit" $panel.unit "min" 0))
  "targets" (list (dict "refId" "A" "legendFormat" "__auto" "expr" (replace "OURS" $.ours $panel.query)))
) }}
{{- end }}
{{- $title := include "webhook.fullname" .root }}
{{- toPrettyJson (dict
  "uid" (printf "%s/%s" .root.Release.Namespace $title | sha256sum | trunc 16)
  "title" $title
  "schemaVersion" 39
  "time" (dict "from" "now-3h" "to" "now")
  "templating" (dict "list" (list (dict "name" "datasource" "type" "datasource" "query" "prometheus")))
  "panels" $panels
) }}
{{- end }}
