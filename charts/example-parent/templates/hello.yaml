{{- $service := (.Files.Get "crds/hellos.yaml" | fromYaml).spec.conversion.webhook.clientConfig.service }}
{{- if ne $service.namespace .Release.Namespace }}
{{- fail (printf "crds/hellos.yaml names the namespace %s: install there, or replace it with what `hello-webhook crd --service %s/%s` prints" $service.namespace .Release.Namespace $service.name) }}
{{- end }}
# In the storage version, which is the only one that can be written before the webhook has started.
apiVersion: examples.com/v1
kind: Hello
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    # Helm 3 would delete it after the webhook's Service and before its configuration, when a deletion is refused.
    helm.sh/resource-policy: keep
spec:
  greeting:
    text: {{ .Values.greeting | quote }}
