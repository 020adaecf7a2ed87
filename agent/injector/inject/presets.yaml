# How each operator lays out a Patroni pod. The first preset that matches is used.
# Your own go into the chart's value `presets`. They are tried first, and replace a built-in one of the same name.
#
# match            Alternatives. Each picks the containers that meet all of its fields:
#   labels           the pod's labels; "*" matches any value
#   container        the container's name
#   variables        names of its variables; a trailing * matches any suffix
#   program          a program that its command starts
#   image            a part of its image's name, without registry, folders and tag
#   ports            ports that it declares or probes
#   envFrom          true if it must have envFrom
# socketDirectory  Where PostgreSQL's socket is in Patroni's container.
# userFromFsGroup  If the pod names no user, its fsGroup is the user ID of `postgres`.
# secretUserKey    The key of the user's name in a login Secret.
# restCa           The CA file of Patroni's REST API in its container. The agent gets only that key of the volume.
# agent            Settings, as in the chart's `agent`.
# refuse           A sentence that says why such pods are skipped.
#
# Of several matching containers, the first of these signs decides: its command starts patroni, it is named patroni,
# it serves port 8008, it is named postgres, postgresql or spilo, it serves port 5432.

- name: kubeblocks
  match:
    - labels: {app.kubernetes.io/managed-by: kubeblocks}
      container: postgresql
  refuse: KubeBlocks compares the containers of a pod with its template, and would replace this one for ever

- name: percona
  match:
    - labels:
        postgres-operator.crunchydata.com/patroni: "*"
        app.kubernetes.io/managed-by: percona-postgresql-operator
      container: database
  socketDirectory: /tmp/postgres
  userFromFsGroup: true
  secretUserKey: user
  restCa: /etc/patroni/~postgres-operator/patroni.ca-roots

- name: pgo
  match:
    - labels: {postgres-operator.crunchydata.com/patroni: "*"}
      container: database
  socketDirectory: /tmp/postgres
  userFromFsGroup: true
  secretUserKey: user
  restCa: /etc/patroni/~postgres-operator/patroni.ca-roots

- name: stackgres
  match:
    - labels: {app: StackGresCluster}
      container: patroni
  socketDirectory: /var/run/postgresql

- name: cybertec
  match:
    - labels: {member.cpo.opensource.cybertec.at/type: postgresql}
      container: postgres
  socketDirectory: /var/run/postgresql
  agent: {pass-after-change: 3s}  # as for Zalando's operator, of which this is a fork

- name: spilo
  match:
    - labels: {application: spilo}
      container: postgres
    # Zalando's labels can be configured, and Spilo also runs without an operator.
    - variables: [SCOPE, PGROOT, DCS_ENABLE_KUBERNETES_API]
    - {envFrom: true, variables: [SCOPE, PGROOT]}
    - {envFrom: true, variables: [DCS_ENABLE_KUBERNETES_API]}
    - {envFrom: true, image: spilo}
    - {envFrom: true, labels: {application: spilo}, ports: [8008]}
  socketDirectory: /var/run/postgresql
  # The operator waits for an event that shows the pod's role label, but drops those that come while it is
  # busy. It always is during its own switchover, until up to a second after the promotion.
  agent: {pass-after-change: 3s}

- name: timescaledb-single
  match:
    - container: timescaledb
      variables: [PATRONI_KUBERNETES_*]
  socketDirectory: /var/run/postgresql

- name: patroni
  match:
    - variables: [PATRONI_KUBERNETES_*]
    - container: patroni
    - program: patroni
    - {envFrom: true, variables: [PATRONI_*], ports: [8008]}
    - {envFrom: true, image: patroni, ports: [8008]}
  socketDirectory: /var/run/postgresql
