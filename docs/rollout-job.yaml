# Runs `patroni-hush rollout` in the namespace to which it is applied. See rollout.md.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: patroni-hush-rollout
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: patroni-hush-rollout
rules:
  # `create` is for dry runs and trial pods, and `patch` for upgrades in place.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, create, patch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  # Optional: for GET /patroni.
  - {apiGroups: [""], resources: [pods/proxy], verbs: [get]}
  - {apiGroups: [""], resources: [namespaces, persistentvolumeclaims], verbs: [get]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get, list]}
  # Only for a StatefulSet with a `partition`.
  - {apiGroups: [apps], resources: [controllerrevisions], verbs: [get]}
  # Patroni's objects and configuration files. Only <cluster>-failover is written.
  - {apiGroups: [""], resources: [endpoints, configmaps], verbs: [get, list, create, patch]}
  # PGO, and Percona's operator, which has had its own group since 3.0.
  - apiGroups: [postgres-operator.crunchydata.com, upstream.pgv2.percona.com]
    resources: [postgresclusters]
    verbs: [get]
  # Optional, and of use only in a ClusterRole: for the kubelets' versions.
  # - {apiGroups: [""], resources: [nodes], verbs: [get]}
  # The rollout's lock, and the agents' reports.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, create, update, patch, delete]}
  # Only for --remove, where agents publish in ConfigMaps:
  # - {apiGroups: [""], resources: [configmaps], verbs: [delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: patroni-hush-rollout
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: patroni-hush-rollout}
subjects:
  - {kind: ServiceAccount, name: patroni-hush-rollout}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: patroni-hush-rollout
spec:
  # A second try would go on to the next cluster after a failure. That is for a person to decide.
  backoffLimit: 0
  template:
    metadata:
      labels: {patroni-hush/inject: "false"}
    spec:
      serviceAccountName: patroni-hush-rollout
      restartPolicy: Never
      containers:
        - name: rollout
          # The chart's image. The command waits until the webhook injects this one.
          image: patroni-hush:0.4.0
          args: [rollout, --yes, --expect-image=own]
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
