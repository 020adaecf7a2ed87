{{- $name := include "patroni-hush.fullname" . -}}
{{- $certificate := .Values.webhook.certificate -}}
{{- if eq $certificate.source "self" }}
# The webhook fills this in. Because it exists already, the webhook needs no right to create Secrets.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "patroni-hush.tlsSecret" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "patroni-hush.labels" . | nindent 4 }}
type: Opaque
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "patroni-hush.metadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "patroni-hush.tlsSecret" . }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "patroni-hush.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote .Release.Namespace }}, name: {{ $name }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-webhook
  labels:
    {{- include "patroni-hush.labels" . | nindent 4 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ $name }}, {{ include "patroni-hush.repairName" . }}]
    verbs: [get, patch]
---
{{ include "patroni-hush.bindToWebhook" (list . (printf "%s-webhook" $name)) }}
{{- else if eq $certificate.source "cert-manager" }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "patroni-hush.metadata" . | nindent 2 }}
spec:
  secretName: {{ include "patroni-hush.tlsSecret" . }}
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  {{- if $certificate.issuerRef }}
  issuerRef: {{ toJson $certificate.issuerRef }}
  {{- else }}
  issuerRef: {kind: Issuer, name: {{ $name }}}
  commonName: patroni-hush
  # A self-signed certificate is its own CA, so each renewal has a moment in which pods get no agent.
  duration: 87600h
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "patroni-hush.metadata" . | nindent 2 }}
spec:
  selfSigned: {}
  {{- end }}
{{- end }}
