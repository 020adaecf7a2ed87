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
---
# RBAC cannot confine a patch to one field. Without this policy, the webhook could have itself called for every pod.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-webhook
  labels:
    {{- include "patroni-hush.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [mutatingwebhookconfigurations]
        resourceNames: [{{ $name }}, {{ include "patroni-hush.repairName" . }}]
  matchConditions:
    - name: is-the-webhook
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}'
  # Fields are compared as the keys of a map, so those that a later Kubernetes adds are covered too.
  variables:
    - {name: both, expression: "[dyn(object), dyn(oldObject)]"}
  validations:
    - expression: >-
        variables.both.all(a, variables.both.all(b,
          a.metadata.all(key, key in ['generation', 'managedFields'] ||
            key in b.metadata && a.metadata[key] == b.metadata[key]) &&
          a.?webhooks.orValue([]).all(x, b.?webhooks.orValue([]).exists(y,
            x.all(key, key == 'clientConfig' || key in y && x[key] == y[key]) &&
            x.clientConfig.all(key, key == 'caBundle' ||
              key in y.clientConfig && x.clientConfig[key] == y.clientConfig[key])))))
      message: the webhook may change only the caBundle of its configurations
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-webhook
  labels:
    {{- include "patroni-hush.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}-webhook
  validationActions: [Deny]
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
