{{- range .Values.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "patroni-hush.fullname" $ }}-agent
  namespace: {{ quote . }}
  labels:
    {{- include "patroni-hush.labels" $ | nindent 4 }}
rules:
  # Never `update`: by that verb the admission policy knows those who have rights of their own.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "patroni-hush.fullname" $ }}-agent
  namespace: {{ quote . }}
  labels:
    {{- include "patroni-hush.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "patroni-hush.fullname" $ }}-agent}
subjects:
  # Operators make a service account for each cluster, so the names are not known here.
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts:{{ . }}"}
{{- end }}
