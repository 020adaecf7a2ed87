apiVersion: v1
kind: Pod
metadata:
  name: db-0
  labels: {app: StackGresCluster, stackgres.io/cluster: "true", stackgres.io/cluster-scope: db}
spec:
  shareProcessNamespace: true
  securityContext: {runAsNonRoot: true, runAsUser: 999, runAsGroup: 999, fsGroup: 999}
  containers:
    - name: patroni
      image: ongres-patroni
      envFrom: [{configMapRef: {name: db}}]
      ports: [{containerPort: 5432}, {containerPort: 8009}]
      volumeMounts: [{name: socket, mountPath: /var/run/postgresql}]
    - name: cluster-controller
      image: stackgres-cluster-controller
      ports: [{containerPort: 8080}]
  volumes:
    - {name: socket, emptyDir: {medium: Memory}}
