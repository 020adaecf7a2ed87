{{- if and .Values.webhook.grantByLabel (not .Values.onlyNamespaces) }}
{{- $webhook := include "patroni-hush.fullname" . }}
{{- $name := printf "%s-status" $webhook }}
{{- $label := "namespaceObject.metadata.?labels[?'patroni-hush/inject'].orValue('') in ['true', 'annotated']" }}
{{- $reserved := list "kube-system" "kube-node-lease" }}
# The webhook binds this role in each namespace that has opted in. It is bound nowhere else.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "patroni-hush.labels" . | nindent 4 }}
rules:
  {{- include "patroni-hush.leaseRule" . | nindent 2 }}
  # There is no such resource. By it the policy below knows who holds this role.
  - {apiGroups: [patroni-hush.invalid], resources: [{{ $name }}], verbs: [hold]}
---
# It goes by the role and not by the label, so a binding that outlasts the label allows nothing.
{{- $holds := printf "authorizer.group('patroni-hush.invalid').resource('%s').namespace(request.namespace).check('hold').allowed()" $name }}
{{- $optedIn := dict "expression" $label "message" "this namespace has no label patroni-hush/inject" "reason" "Forbidden" }}
{{- $others := dict "operator" "NotIn" "values" (concat $reserved (.Values.namespaces | default list)) }}
{{ include "patroni-hush.leasePolicy" (dict "root" . "name" $name "namespaces" $others "condition" $holds "validation" $optedIn) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $webhook }}-grants
  labels:
    {{- include "patroni-hush.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [{{ $name }}]
    verbs: [get, bind]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    resourceNames: [{{ $name }}]
    verbs: [list, watch, create, patch, delete]
---
{{ include "patroni-hush.bindToWebhook" (list . (printf "%s-grants" $webhook)) }}
---
# RBAC cannot say to whom, or where, the webhook may give the role. This does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $webhook }}-grants
  labels:
    {{- include "patroni-hush.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [rolebindings]
        resourceNames: [{{ $name }}]
  matchConditions:
    - name: is-the-webhook
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $webhook }}'
  validations:
    - expression: >-
        !(request.namespace in {{ toJson $reserved }}) &&
        ({{ $label }} || request.namespace in {{ toJson (.Values.namespaces | default list) }})
      message: the webhook may bind its role only in a namespace that has opted in
      reason: Forbidden
    - expression: >-
        object.roleRef.kind == 'ClusterRole' && object.roleRef.name == '{{ $name }}' &&
        object.?subjects.orValue([]).all(s, s.kind == 'Group' && s.name == 'system:serviceaccounts:' + request.namespace)
      message: the webhook may bind only its role, and only to the service accounts of that namespace
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $webhook }}-grants
  labels:
    {{- include "patroni-hush.labels" . | nindent 4 }}
spec:
  policyName: {{ $webhook }}-grants
  validationActions: [Deny]
{{- end }}
