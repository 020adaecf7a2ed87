apiVersion: v1
kind: Pod
metadata:
  name: db-0
  labels: {app: db-timescaledb, cluster-name: db, release: db}
spec:
  securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000}
  containers:
    - name: timescaledb
      image: timescaledb-ha
      env:
        - {name: PATRONI_KUBERNETES_POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        - {name: PATRONI_SCOPE, value: db}
      ports: [{name: patroni, containerPort: 8008}, {name: postgresql, containerPort: 5432}]
      securityContext: {allowPrivilegeEscalation: false}
      volumeMounts: [{name: socket-directory, mountPath: /var/run/postgresql}]
  volumes:
    - {name: socket-directory, emptyDir: {}}
