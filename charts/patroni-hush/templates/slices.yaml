{{- $version := include "patroni-hush.mutatingPolicyVersion" . }}
{{- if and .Values.webhook.quietEndpointSlices $version }}
{{- $name := printf "%s-slices" (include "patroni-hush.fullname" .) }}
# Kubernetes copies each renewal of Patroni's lock from the leader's Endpoints into an EndpointSlice, and sends that to
# every node. Without the lock's annotations the copy does not change, and is not stored. A policy runs inside the API
# server, so unlike a webhook it cannot hang while a new leader's address waits.
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "patroni-hush.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [discovery.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [endpointslices]}
    namespaceSelector: {{ include "patroni-hush.namespaceSelector" (list . (dict "key" "patroni-hush/inject" "operator" "In" "values" (list "true" "annotated"))) }}
    objectSelector:
      matchLabels: {endpointslice.kubernetes.io/managed-by: endpointslicemirroring-controller.k8s.io}
  matchConditions:
    - name: holds-patronis-lock
      expression: "['acquireTime', 'renewTime', 'transitions', 'ttl'].all(key, key in object.metadata.?annotations.orValue({}))"
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          ['acquireTime', 'renewTime', 'transitions', 'ttl', 'failsafe', 'leader', 'optime', 'retain_slots', 'slots']
          .filter(key, key in object.metadata.annotations)
          .map(key, JSONPatch{op: 'remove', path: '/metadata/annotations/' + key})
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "patroni-hush.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
{{- end }}

{{- define "patroni-hush.mutatingPolicyVersion" -}}
{{- $found := "" -}}
{{- range list "v1beta1" "v1" -}}
{{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) }}{{ $found = . }}{{ end -}}
{{- end -}}
{{- .Values.apiServer.mutatingPolicyVersion | default $found -}}
{{- end }}
