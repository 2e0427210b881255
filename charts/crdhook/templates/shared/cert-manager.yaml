{{- if eq .Values.certificates.mode "cert-manager" }}
{{- $name := include "webhook.name" (list . "webhook") }}
{{- $issuer := .Values.certificates.issuerRef }}
{{- if not $issuer }}
{{- $issuer = dict "kind" "Issuer" "name" (include "webhook.name" (list . "issuer")) }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "webhook.metadata" (list . "root-issuer") | nindent 2 }}
spec:
  selfSigned: {}
---
# A CA of its own, so that renewing the server's certificate leaves the caBundles alone.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "webhook.metadata" (list . "issuer") | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }} CA
  duration: 87600h
  privateKey: {algorithm: ECDSA}
  secretName: {{ $issuer.name }}
  issuerRef:
    kind: Issuer
    name: {{ include "webhook.name" (list . "root-issuer") }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "webhook.metadata" (list . "issuer") | nindent 2 }}
spec:
  ca:
    secretName: {{ $issuer.name }}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "webhook.metadata" (list . "webhook") | nindent 2 }}
spec:
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  secretName: {{ $name }}-tls
  issuerRef:
    {{- toYaml $issuer | nindent 4 }}
{{- end }}
