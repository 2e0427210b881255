{{- if dig "guard" true .Values.crds }}
{{- $id := list . "crds" }}
{{- $spec := include "webhook.crdPolicy" . | fromJson }}
{{- $_ := set (first $spec.matchConstraints.resourceRules) "resourceNames" (include "webhook.crdNames" . | fromJsonArray) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "webhook.clusterMetadata" $id | nindent 2 }}
spec:
  {{- toYaml $spec | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "webhook.clusterMetadata" $id | nindent 2 }}
spec:
  policyName: {{ include "webhook.name" $id }}
  validationActions: [Deny]
{{- end }}
