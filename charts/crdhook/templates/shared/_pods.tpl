{{/* What every pod's spec holds. Takes (dict "root" $ "component" NAME "values" ITS-VALUES). */}}
{{- define "webhook.pod" -}}
serviceAccountName: {{ (include "webhook.accountValues" (list .root .component) | fromYaml).name | quote }}
automountServiceAccountToken: true
enableServiceLinks: false
securityContext:
  {{- toYaml .root.Values.podSecurityContext | nindent 2 }}
{{- with .root.Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key, $value := pick .values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* What every container holds. Takes the same. */}}
{{- define "webhook.container" -}}
name: {{ .component }}
image: {{ include "webhook.image" .root | quote }}
imagePullPolicy: {{ .root.Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  {{- $restricted := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
  {{- .root.Values.securityContext | default $restricted | toYaml | nindent 2 }}
resources:
  {{- toYaml .values.resources | nindent 2 }}
{{- end }}

{{/* What a program needs to ask the cluster who is calling for its metrics, and whether they may. */}}
{{- define "webhook.metricsReviewRules" }}
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end }}

{{/* A long-running program. Takes the same and "command" and "args"; perhaps "volumes" and "volumeMounts" too. */}}
{{- define "webhook.deployment" -}}
{{- $id := list .root .component }}
{{- $secure := .root.Values.monitoring.secure | default dict }}
{{- if $secure.enabled }}
{{- $_ := set . "args" (append .args "--metrics-secure") }}
{{- with $secure.secretName }}
{{- $_ := set $ "args" (append $.args "--metrics-cert-path=/etc/metrics/tls") }}
{{- $_ := set $ "volumes" (append ($.volumes | default list) (dict "name" "metrics-tls" "secret" (dict "secretName" .))) }}
{{- $mount := dict "name" "metrics-tls" "mountPath" "/etc/metrics/tls" "readOnly" true }}
{{- $_ := set $ "volumeMounts" (append ($.volumeMounts | default list) $mount) }}
{{- end }}
{{- $rules := include "webhook.metricsReviewRules" . }}
{{- include "webhook.grant" (dict "id" $id "name" (printf "%s-reviews" (include "webhook.name" $id)) "rules" $rules) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "webhook.metadata" $id | nindent 2 }}
spec:
  replicas: {{ .values.replicaCount }}
  strategy:
    rollingUpdate:
      {{- /* On the host's network a new pod may have to wait for the old one's ports. */}}
      maxSurge: {{ .values.hostNetwork | default false | ternary 0 1 }}
      maxUnavailable: {{ .values.hostNetwork | default false | ternary 1 0 }}
  selector:
    matchLabels:
      {{- include "webhook.selector" $id | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "webhook.labels" $id | fromYaml) .values.podLabels | toYaml | nindent 8 }}
      {{- with .values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "webhook.pod" . | nindent 6 }}
      {{- if .values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      topologySpreadConstraints:
        {{- with .values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "webhook.selector" $id | nindent 14 }}
        {{- end }}
        {{- end }}
      containers:
        - {{ include "webhook.container" . | indent 10 | trim }}
          command: [{{ .command }}]
          args:
            {{- toYaml .args | nindent 12 }}
            - --health-probe-bind-address=:{{ .values.ports.health }}
            - --metrics-bind-address=:{{ .values.ports.metrics }}
            - --log-format={{ .root.Values.log.format }}
            - --log-level={{ .root.Values.log.level }}
            {{- range .values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- $fields := dict "POD_NAME" "metadata.name" "POD_NAMESPACE" "metadata.namespace" }}
            {{- range .values.extraEnv }}
            {{- $_ := unset $fields .name }}
            {{- end }}
            {{- range $name, $path := $fields }}
            - name: {{ $name }}
              valueFrom:
                {{- /* Server-side apply compares a fieldRef whole, so one without its default would conflict. */}}
                fieldRef: {apiVersion: v1, fieldPath: {{ $path }}}
            {{- end }}
            {{- with .values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            {{- range $name, $port := .values.ports }}
            - {name: {{ $name }}, containerPort: {{ $port }}}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          {{- with .volumeMounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with .volumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .values.shutdownDelaySeconds }}
      terminationGracePeriodSeconds: {{ add . 30 }}
      {{- end }}
{{- if .values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "webhook.metadata" $id | nindent 2 }}
spec:
  maxUnavailable: {{ .values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "webhook.selector" $id | nindent 6 }}
{{- end }}
{{- if .root.Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "webhook.metadata" $id | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "webhook.selector" $id | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- $callers := dict "https" .root.Values.networkPolicy.apiServer "metrics" .root.Values.networkPolicy.metrics }}
    {{- range $name, $port := omit .values.ports "health" }}
    - ports: [{port: {{ $port }}, protocol: TCP}]
      {{- with get $callers $name }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}

{{/* The spec of a pod that runs one subcommand, placed as the webhook is. Takes (dict "root" $ "component" NAME "args" LIST). */}}
{{- define "webhook.task" -}}
{{- $program := include "webhook.program" .root | fromYaml }}
{{- $_ := set . "values" (omit .root.Values.webhook "affinity" "priorityClassName") -}}
restartPolicy: Never
{{ include "webhook.pod" . }}
containers:
  - {{ include "webhook.container" . | indent 4 | trim }}
    command: [{{ $program.command }}]
    args: {{ concat .args $program.args | toJson }}
    {{- with $program.volumeMounts }}
    volumeMounts: {{ toJson . }}
    {{- end }}
{{- with $program.volumes }}
volumes: {{ toJson . }}
{{- end }}
{{- end }}
