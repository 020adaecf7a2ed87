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

# If set, the webhook, its policies and its rights are confined to these namespaces, and agents may publish in
# all of them. Pods there must still opt in. Upgrade the chart after creating one of them.
onlyNamespaces: []

# Flags of the agent, without their dashes. New pods get them, and `patroni-hush rollout` brings them to running
# pods. See docs/configuration.md. For example:
#   mode: observe
#   lag-threshold: 64Mi
agent: {}

# How the agent logs in to PostgreSQL:
#   off          not at all: Patroni's REST API is enough
#   secret/NAME  over loopback, with the user and password of that Secret in the pod's namespace
#   socket       as Patroni's superuser, if the pod keeps the socket on a volume
postgres: "off"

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

apiServer:
  # The address of the Service default/kubernetes. Set it if your platform gives pods a host name instead.
  clusterIP: ""
  port: 443
  # The version in which it serves MutatingAdmissionPolicy: v1 from Kubernetes 1.36, or v1beta1 where that beta is
  # on. Helm and Argo CD find it out. Set it for `helm template`, which cannot.
  mutatingPolicyVersion: ""

# A Job that runs `patroni-hush rollout` after each install, upgrade or sync.
rollout:
  enabled: false
  # If false, it also replaces pods and switches clusters over, with nobody watching, and gets the rights for that.
  inPlaceOnly: true
  # For example: [--accept=unprotected-commits]
  extraArgs: []

webhook:
  replicas: 2
  port: 8443
  # How long the API server waits for the webhook. After that a new pod goes ahead without the agent.
  # For keepPodsReady it waits 2 s at most.
  timeoutSeconds: 5
  # Keep a pod Ready, and so in its Services, while only the agent or the spare is down.
  keepPodsReady: true
  # Keep a RoleBinding in each namespace that has the label patroni-hush/inject, so that its agents may publish
  # their status. If false, only those in `namespaces` may.
  grantByLabel: true
  # Watch LimitRanges. If false, the agent keeps to the limits and ratios that the pod's own containers have.
  readLimitRanges: true
  # In namespaces with the label patroni-hush/inject, keep renewals of Patroni's lock out of the leader's
  # EndpointSlice, so that they are not sent to every node. It needs MutatingAdmissionPolicy.
  quietEndpointSlices: true
  logLevel: info
  logFormat: text
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 256Mi}
  # The chart's Jobs get these too, and the `resources` above. Of the affinity, they take only nodeAffinity.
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
