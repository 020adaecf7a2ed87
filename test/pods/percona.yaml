apiVersion: v1
kind: Pod
metadata:
  name: db-0
  labels:
    app.kubernetes.io/managed-by: percona-postgresql-operator
    postgres-operator.crunchydata.com/patroni: db-ha
spec:
  securityContext: {fsGroup: 26}
  containers:
    - name: database
      image: percona-distribution-postgresql
      env:
        - {name: PATRONI_POSTGRESQL_LISTEN, value: "*:6432"}
        - {name: PATRONI_RESTAPI_CONNECT_ADDRESS, value: "$(PATRONI_NAME).db-pods:8009"}
        - {name: PATRONI_RESTAPI_LISTEN, value: "*:8009"}
      resources:
        limits: {cpu: "2", memory: 4Gi}
      volumeMounts:
        - {name: patroni-config, mountPath: /etc/patroni, readOnly: true}
        - {name: tmp, mountPath: /tmp}
  volumes:
    - name: patroni-config
      projected:
        sources:
          - secret:
              name: db-0-certs
              items:
                - {key: patroni.ca-roots, path: ~postgres-operator/patroni.ca-roots}
                - {key: patroni.crt-combined, path: ~postgres-operator/patroni.crt+key}
    - {name: tmp, emptyDir: {}}
