{{- if .Values.namespaces }}
{{- $name := printf "%s-agent" (include "patroni-hush.fullname" .) }}
# RBAC cannot say "only the Lease named after your pod". This does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "patroni-hush.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [coordination.k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [leases]}
  matchConditions:
    - name: has-our-grant
      expression: request.userInfo.groups.exists(g, g == 'system:serviceaccounts:' + request.namespace)
    # Leader election needs `update`, so a controller in the same namespace is left alone.
    - name: has-no-rights-of-its-own
      expression: >-
        !authorizer.group('coordination.k8s.io').resource('leases').namespace(request.namespace)
        .name(object.metadata.?name.orValue('')).check('update').allowed()
  variables:
    - name: pod
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/pod-name'].orValue([])
  validations:
    - expression: variables.pod.exists(pod, object.metadata.name == pod + '-hush')
      message: patroni-hush lets a pod write only the Lease <pod>-hush, with a token that is bound to that pod
      reason: Forbidden
    - expression: >-
        object.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'patroni-hush' &&
        object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'Pod' && o.name in variables.pod)
      message: the Lease must be labelled app.kubernetes.io/managed-by=patroni-hush, and be owned by its pod
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "patroni-hush.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson .Values.namespaces }}}
{{- end }}
