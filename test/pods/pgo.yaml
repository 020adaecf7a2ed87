apiVersion: v1
kind: Pod
metadata:
  name: db-0
  labels:
    postgres-operator.crunchydata.com/cluster: db
    postgres-operator.crunchydata.com/data: postgres
    postgres-operator.crunchydata.com/instance-set: one
    postgres-operator.crunchydata.com/patroni: db-ha
  annotations:
    kubectl.kubernetes.io/default-container: database
spec:
  subdomain: db-pods
  automountServiceAccountToken: true
  enableServiceLinks: false
  shareProcessNamespace: true
  securityContext: {fsGroup: 26, fsGroupChangePolicy: OnRootMismatch}
  initContainers:
    - name: postgres-startup
      image: crunchy-postgres
      command: ["true"]
      securityContext: &restricted
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        privileged: false
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
  containers:
    - name: database
      image: crunchy-postgres
      command: [sh, -c, --, exec "$@", --, patroni, /etc/patroni]
      env:
        - {name: PATRONI_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: PATRONI_KUBERNETES_POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        - {name: PATRONI_POSTGRESQL_CONNECT_ADDRESS, value: "$(PATRONI_NAME).db-pods:5432"}
        - {name: PATRONI_POSTGRESQL_LISTEN, value: "*:5432"}
        - {name: PATRONI_RESTAPI_CONNECT_ADDRESS, value: "$(PATRONI_NAME).db-pods:8008"}
        - {name: PATRONI_RESTAPI_LISTEN, value: "*:8008"}
        - {name: PATRONICTL_CONFIG_FILE, value: /etc/patroni}
      ports: [{name: postgres, containerPort: 5432}]
      securityContext: *restricted
      volumeMounts:
        - {name: postgres-data, mountPath: /pgdata}
        - {name: patroni-config, mountPath: /etc/patroni, readOnly: true}
        - {name: tmp, mountPath: /tmp}
    - name: replication-cert-copy
      image: crunchy-postgres
      command: [sh, -c, 'trap exit TERM; sleep infinity & wait']
      securityContext: *restricted
      volumeMounts: [{name: tmp, mountPath: /tmp}]
  volumes:
    - {name: postgres-data, persistentVolumeClaim: {claimName: db-0}}
    - name: patroni-config
      projected:
        sources:
          - configMap:
              name: db-0-files
              items: [{key: patroni.yml, path: ~postgres-operator_cluster.yaml}]
          - secret:
              name: db-0-certs
              items:
                - {key: patroni.ca-roots, path: ~postgres-operator/patroni.ca-roots}
                - {key: patroni.crt-combined, path: ~postgres-operator/patroni.crt+key}
    - {name: tmp, emptyDir: {sizeLimit: 16Mi}}
