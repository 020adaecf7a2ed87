# One image serves as both the webhook and the agent.
image:
  # A mirror, put before the repository.
  registry: ""
  # No image is published yet: docs/install.md shows how to build and push one.
  repository: patroni-hush
  # The chart's appVersion if empty.
  tag: ""
  # sha256:... It outweighs the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets. They must exist in the release's namespace and in each database's.
  pullSecrets: []

# Each pod in these namespaces may write the one Lease named after it, where its agent publishes its status.
# A namespace with the label patroni-hush/inject needs no entry. An entry opts no pod in, and one for a
# namespace that does not exist is passed over.
namespaces: []

# Flags of the agent, without their dashes, for pods created from now on. See docs/configuration.md. For example:
#   mode: observe
#   lag-threshold: 64Mi
agent: {}

# How the agent logs in to PostgreSQL:
#   socket       as `postgres`, if the pod keeps the socket on a volume
#   off          not at all: Patroni's REST API is enough
#   secret/NAME  over loopback, with the user and password of that Secret in the pod's namespace
postgres: socket

# The sidecars' `requests` and `limits`. They are adjusted to keep the pod's QoS class, and to fit the namespace's
# LimitRanges. Unless you set them, each sidecar requests 10m and 32Mi and is limited to 250m and 128Mi, and in a
# Guaranteed pod the two together reserve 100m and 96Mi. A limit that you set is reserved in full there.
resources: {}

# A second small container that holds Patroni's port while the agent restarts. See docs/how-it-works.md.
# The pod annotation patroni-hush/spare, "true" or "false", outweighs `enabled`.
spare:
  enabled: true
  # Laid over `resources`.
  resources: {}

# Your own presets, tried before the built-in ones. agent/injector/inject/presets.yaml describes the fields.
presets: []

# The address of the Service default/kubernetes. Set it if your platform gives pods a host name instead.
apiServer:
  clusterIP: ""
  port: 443

webhook:
  replicas: 2
  port: 8443
  # How long the creation of a pod may wait. After that it goes ahead without the agent.
  timeoutSeconds: 5
  # Keep a RoleBinding in each namespace that has the label patroni-hush/inject, so that its agents may publish
  # their status. If false, only those in `namespaces` may.
  grantByLabel: true
  # Watch LimitRanges. If false, the agent keeps to the limits and ratios that the pod's own containers have.
  readLimitRanges: true
  # In namespaces with the label patroni-hush/inject, keep renewals of Patroni's lock out of the leader's
  # EndpointSlice, so that they are not sent to every node. The lock itself is not touched.
  quietEndpointSlices: true
  logLevel: info
  logFormat: text
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 256Mi}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  certificate:
    # self          the webhook makes one, keeps it in a Secret, and writes its CA to the configuration
    # cert-manager  a Certificate from issuerRef, or from a self-signed Issuer if that is empty
    # secret        your own: secretName (with tls.crt and tls.key) and caBundle (PEM)
    source: self
    issuerRef: {}
    secretName: ""
    caBundle: ""

# For the Prometheus Operator: one PodMonitor for the agents and one for the webhook. The alerts need both.
podMonitor:
  enabled: false
  # What your Prometheus selects by, such as `release: kube-prometheus-stack`.
  labels: {}
  interval: 15s

# A PrometheusRule with the alerts of monitoring/alerts.yaml. docs/runbook.md explains each.
alerts:
  enabled: false
  # What your Prometheus selects rules by.
  labels: {}
  # Where those on call can read the runbook. Each alert adds its own anchor.
  runbookUrl: docs/runbook.md
  # Changes to single alerts. For example:
  #   PatroniHushLagHigh: {threshold: 268435456, for: 5m, severity: critical}
  #   PatroniHushNotHushed: {enabled: false}
  rules: {}

# A ConfigMap with monitoring/dashboard.json, for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  # The release's if empty.
  namespace: ""
  labels:
    grafana_dashboard: "1"

# Only for namespaces that already deny by default. A policy isolates the pods that it selects, so
# anywhere else these would cut the databases off.
networkPolicy:
  enabled: false
  # Required: those of Ingress and Egress that are denied already.
  directions: []
  # The database namespaces that get a policy; those of `namespaces` if empty. For example:
  #   [db, {name: shop, directions: [Ingress]}]
  namespaces: []
  # Whether the webhook's own pods get one.
  webhook: true
  # Who may read metrics, as the `from` of an ingress rule. Anybody if empty.
  metricsFrom: []
  # Where the webhook reaches the API server, once the Service's address has been translated.
  apiServerPorts: [443, 6443]
