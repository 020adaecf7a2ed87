apiVersion: v1
kind: Pod
metadata:
  name: db-0
  labels: {application: spilo, cluster-name: db}
spec:
  containers:
    - name: postgres
      image: spilo
      env:
        - {name: SCOPE, value: db}
        - {name: PGROOT, value: /home/postgres/pgdata/pgroot}
        - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: KUBERNETES_SCOPE_LABEL, value: cluster-name}
        - {name: KUBERNETES_ROLE_LABEL, value: spilo-role}
        - {name: KUBERNETES_LABELS, value: '{"application":"spilo"}'}
        - {name: DCS_ENABLE_KUBERNETES_API, value: "true"}
        - {name: KUBERNETES_USE_CONFIGMAPS, value: "true"}
      ports: [{containerPort: 8008}, {containerPort: 5432}, {containerPort: 8080}]
      resources:
        requests: {cpu: 100m, memory: 100Mi}
        limits: {cpu: "1", memory: 500Mi}
      securityContext: {allowPrivilegeEscalation: true, privileged: false, readOnlyRootFilesystem: false}
      volumeMounts:
        - {name: pgdata, mountPath: /home/postgres/pgdata}
  volumes:
    - {name: pgdata, persistentVolumeClaim: {claimName: db-0}}
