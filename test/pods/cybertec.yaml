apiVersion: v1
kind: Pod
metadata:
  name: db-0
  labels:
    application: cpo
    cluster.cpo.opensource.cybertec.at/name: db
    member.cpo.opensource.cybertec.at/type: postgresql
spec:
  containers:
    - name: postgres
      image: cybertec-pg-container
      env:
        - {name: SCOPE, value: db}
        - {name: PGROOT, value: /home/postgres/pgdata/pgroot}
        - {name: DCS_ENABLE_KUBERNETES_API, value: "true"}
      resources:
        requests: {cpu: 100m, memory: 100Mi}
      securityContext: {readOnlyRootFilesystem: true}
      volumeMounts:
        - {name: postgres-run, mountPath: /run}
        - {name: postgres-tmp, mountPath: /tmp}
  volumes:
    - {name: postgres-run, emptyDir: {}}
    - {name: postgres-tmp, emptyDir: {}}
