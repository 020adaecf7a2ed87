{{/* Those of a list of namespaces that can take new objects, as JSON. With no cluster to ask, that is all. */}}
{{- define "patroni-hush.existing" -}}
{{- $root := first . -}}
{{- $connected := and (last .) (lookup "v1" "Namespace" "" "kube-system") -}}
{{- $existing := list -}}
{{- range $name := last . -}}
{{- $found := and $connected (lookup "v1" "Namespace" "" $name) -}}
{{- if or (not $connected) (eq $name $root.Release.Namespace) (and $found (not $found.metadata.deletionTimestamp)) -}}
{{- $existing = append $existing $name -}}
{{- end -}}
{{- end -}}
{{- toJson $existing -}}
{{- end -}}

{{/* The namespaces in which the chart itself lets agents publish, as JSON. */}}
{{- define "patroni-hush.listed" -}}
{{- $only := .Values.onlyNamespaces | default list -}}
{{- range .Values.namespaces -}}
{{- if and $only (not (has . $only)) }}{{ fail (printf "%s is in `namespaces`, but not in `onlyNamespaces`" .) }}{{ end -}}
{{- end -}}
{{- $only | default .Values.namespaces | default list | toJson -}}
{{- end -}}

{{- define "patroni-hush.leaseRule" -}}
# Never `get` or `update`: by those verbs the admission policy knows those who have rights of their own.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create, patch]
{{- end -}}

{{/*
RBAC cannot say "only the Lease named after your pod". This policy does. It takes `root`, its `name`, the
`namespaces` that it covers as a match expression, and perhaps one more `condition` and one more `validation`.
*/}}
{{- define "patroni-hush.leasePolicy" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .name }}
  labels:
    {{- include "patroni-hush.labels" .root | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [coordination.k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [leases]}
  # RBAC does not say by which rule it allows a request. But leader election needs `update`, or `get` with `patch`, so a
  # controller in the same namespace is left alone. One expression can afford only two questions to the authorizer.
  matchConditions:
    {{- range $verb := list "update" "get" }}
    - name: may-not-{{ $verb }}-it
      expression: >-
        ('system:serviceaccounts:' + request.namespace) in request.userInfo.?groups.orValue([]) &&
        {{- with $.condition }}
        {{ . }} &&
        {{- end }}
        ({{ if eq $verb "get" -}}
        oldObject != null && oldObject.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'patroni-hush' ||
        {{ end -}}
        !authorizer.group('coordination.k8s.io').resource('leases').namespace(request.namespace)
        .name(object.metadata.?name.orValue('')).check('{{ $verb }}').allowed())
    {{- end }}
  variables:
    - name: pod
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/pod-name'].orValue([])
  validations:
    {{- with .validation }}
    - {{ toJson . }}
    {{- end }}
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
  name: {{ .name }}
  labels:
    {{- include "patroni-hush.labels" .root | nindent 4 }}
spec:
  policyName: {{ .name }}
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchExpressions:
        - {{ merge (dict "key" "kubernetes.io/metadata.name") .namespaces | toJson }}
{{- end -}}

{{- define "patroni-hush.needDirections" -}}
{{- fail (printf "networkPolicy.directions is not set for %s. Set it to the directions that are denied there already: [Ingress], [Egress] or [Ingress, Egress]. In any other direction, the policy would cut the pods off." .) -}}
{{- end -}}

{{/* The namespaces that get a NetworkPolicy for their agents, each with its directions, as JSON. */}}
{{- define "patroni-hush.isolated" -}}
{{- $policy := .Values.networkPolicy -}}
{{- $isolated := dict -}}
{{- range $policy.namespaces | default .Values.namespaces -}}
{{- $entry := kindIs "string" . | ternary (dict "name" .) . -}}
{{- $_ := set $isolated $entry.name ($entry.directions | default $policy.directions) -}}
{{- if not (get $isolated $entry.name) }}{{ include "patroni-hush.needDirections" (printf "the namespace %s" $entry.name) }}{{ end -}}
{{- end -}}
{{- toJson $isolated -}}
{{- end -}}
