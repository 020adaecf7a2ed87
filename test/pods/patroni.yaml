apiVersion: v1
kind: Pod
metadata:
  name: db-0
  labels: {application: patroni, cluster-name: db}
spec:
  containers:
    - name: patronidemo
      image: patroni
      env:
        - {name: PATRONI_KUBERNETES_POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        - {name: PATRONI_KUBERNETES_BYPASS_API_SERVICE, value: "true"}
      ports: [{containerPort: 8008}, {containerPort: 5432}]
