# `make generate` derives values.schema.json from this file and its @schema lines.

# Rules files by name: --set-file rules.cronjob=rules.yaml
# @schema {"propertyNames": {"pattern": "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"}, "additionalProperties": {"type": "string"}}
rules: {}

crds:
  # The CRDs that the rules are for, by name: --set-file crds.files.cronjob=crd.yaml
  # @schema {"propertyNames": {"pattern": "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"}, "additionalProperties": {"type": "string"}}
  files: {}
  # The webhook creates and upgrades them. With false someone else does, and it writes only their conversion blocks.
  manage: true
  # A ValidatingAdmissionPolicy refuses a CRD's update that removes conversion, lowers the revision or revives a version.
  guard: true

image:
  # None is published: build one with `make image`, then push it or load it into your nodes.
  repository: hello-operator
  # Empty means the chart's appVersion.
  # @schema {"type": ["string", "integer"]}
  tag: ""
  digest: ""
  # @schema {"enum": ["Always", "IfNotPresent", "Never"]}
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Objects are named <fullname>-<component>. By default the fullname comes from the release's name.
fullnameOverride: ""

# Labels for every object and pod. They are in no selector, so they can be changed.
# @schema {"additionalProperties": {"type": "string"}}
commonLabels: {}

rbac:
  # With false no role or binding is rendered, and docs/permissions.md says what to grant.
  create: true

webhook:
  # Reads as well as writes need the webhook, so keep at least two.
  replicaCount: 2
  # What the API server does when it cannot call an admission hook. Conversion has no such choice.
  # @schema {"enum": ["Fail", "Ignore"]}
  failurePolicy: Fail
  # @schema {"minimum": 1, "maximum": 30}
  timeoutSeconds: 10
  # Label selectors that confine defaulting and validation. Conversion and its guard cover every object.
  namespaceSelector: {}
  objectSelector: {}
  # How long a stopping pod goes on serving, while the Service stops sending it calls.
  shutdownDelaySeconds: 5
  # For a control plane that cannot reach pod addresses. Needs a node for each replica, and a privileged namespace.
  hostNetwork: false
  # With hostNetwork, Helm refuses more replicas than there are nodes. Turn this off where nodes are added on demand.
  countNodes: true
  ports:
    # @schema {"minimum": 1, "maximum": 65535}
    https: 9443
    # @schema {"minimum": 1, "maximum": 65535}
    health: 8081
    # @schema {"minimum": 1, "maximum": 65535}
    metrics: 8080
  # @schema {"minimum": 1, "maximum": 65535}
  servicePort: 443
  serviceAccount:
    # With false, `name` is an account of yours. Otherwise an empty name means <fullname>-webhook.
    create: true
    name: ""
    annotations: {}
  # No CPU limit: a throttled webhook slows every request for the CRD.
  # @schema {"additionalProperties": true}
  resources: {requests: {cpu: 50m, memory: 64Mi}, limits: {memory: 768Mi}}
  podDisruptionBudget:
    enabled: true
    # @schema {"type": ["integer", "string"]}
    maxUnavailable: 1
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Empty spreads the pods over nodes and zones where it can.
  topologySpreadConstraints: []
  extraArgs: []
  extraEnv: []

certificates:
  # @schema {"enum": ["self-managed", "cert-manager", "secret"]}
  mode: self-managed
  # For self-managed: each replica's certificate, the CA that they share, and the pause between a rotation's stages.
  lifetime: 24h
  caLifetime: 10years
  rotationPause: 30s
  # For cert-manager: an issuer of yours, as {kind, name}. It must fill in ca.crt. Empty makes a CA for this release.
  issuerRef: {}
  # For secret: a Secret in this namespace with tls.crt, tls.key and ca.crt.
  secretName: ""
  # A ConfigMap whose ca.crt signed the API server's client certificate. Admission then answers no other caller.
  clientCAConfigMap: ""

migration:
  # Runs `migrate` after each install and upgrade.
  enabled: false
  # Versions for it to stop serving and remove. A rollback does not bring them back.
  retire: []
  # Paths of fields that may be lost with those versions. Retiring fails while objects hold any other that only they show.
  drop: []
  # Refuse to retire a version that still has managers, recent writers or saved fields.
  ifUnused: false
  # Paths of fields that may lose their managers, where the stored version has no counterpart for them.
  disown: []
  # More RBAC rules for the Job. Without any it cannot mend Helm's records or owner references, and says so.
  extraRules: []
  serviceAccount:
    # With false, `name` is an account of yours. Otherwise an empty name means <fullname>-migrate.
    create: true
    name: ""
    annotations: {}

doctor:
  # `helm test` runs `doctor`.
  enabled: true
  # Also run it after each install and upgrade, so that Helm's success means that the webhook works.
  onInstall: true
  # How long it waits for faults to clear.
  wait: 2m
  serviceAccount:
    # With false, `name` is an account of yours. Otherwise an empty name means <fullname>-doctor.
    create: true
    name: ""
    annotations: {}

networkPolicy:
  enabled: false
  # Who may reach the webhook's port and the metrics ports, as NetworkPolicy peers. Empty means anyone.
  apiServer: []
  metrics: []

monitoring:
  # Labels by which your Prometheus finds its ServiceMonitors and rules.
  labels: {}
  # Serve metrics over TLS, and only to callers who may get the URL /metrics.
  secure:
    enabled: false
    # Who may, as RBAC subjects: [{kind: ServiceAccount, name: prometheus, namespace: monitoring}]
    readers: []
    # A Secret with tls.crt, tls.key and ca.crt for <fullname>-metrics.<namespace>.svc. With none, each pod signs its own
    # certificate, and Prometheus cannot verify to whom it sends its token.
    secretName: ""
  serviceMonitor:
    enabled: false
    interval: 30s
  alerts:
    enabled: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    # @schema {"additionalProperties": true}
    labels: {grafana_dashboard: "1"}

log:
  # @schema {"enum": ["json", "text"]}
  format: json
  level: info

# The user comes from the image, so that OpenShift can choose another.
# @schema {"additionalProperties": true}
podSecurityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}

# For every container of this chart.
# @schema {"additionalProperties": true}
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
