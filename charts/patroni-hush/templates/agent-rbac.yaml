{{- range include "patroni-hush.existing" (list . (include "patroni-hush.listed" . | fromJsonArray)) | fromJsonArray }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "patroni-hush.fullname" $ }}-agent
  namespace: {{ quote . }}
  labels:
    {{- include "patroni-hush.labels" $ | nindent 4 }}
rules:
  {{- include "patroni-hush.leaseRule" $ | nindent 2 }}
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
