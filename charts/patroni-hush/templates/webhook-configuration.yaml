{{- $name := include "patroni-hush.fullname" . -}}
{{- $certificate := .Values.webhook.certificate -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "patroni-hush.labels" . | nindent 4 }}
  {{- if eq $certificate.source "cert-manager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
  {{- end }}
# One entry for each way to opt in. No pod matches two, and the API server shows us no other pod.
webhooks:
  {{- range $way := list "pod" "namespace" "annotated" }}
  - name: {{ $way }}.inject.patroni-hush.invalid
    {{- include "patroni-hush.call" (list $ "/inject") | nindent 4 }}
    {{- if eq $way "pod" }}
    namespaceSelector:
      matchExpressions:
        - {key: patroni-hush/inject, operator: NotIn, values: ["false"]}
    objectSelector:
      matchLabels: {patroni-hush/inject: "true"}
    {{- else }}
    namespaceSelector:
      matchLabels: {patroni-hush/inject: {{ eq $way "namespace" | ternary "true" "annotated" | quote }}}
    objectSelector:
      matchExpressions:
        - {key: patroni-hush/inject, operator: NotIn, values: ["true", "false"]}
    {{- end }}
    {{- if eq $way "annotated" }}
    matchConditions:
      - name: annotated
        expression: object.metadata.?annotations[?'patroni-hush/inject'].orValue('') == 'true'
    {{- end }}
  {{- end }}
  {{- if .Values.webhook.quietEndpointSlices }}
  - name: slices.patroni-hush.invalid
    {{- include "patroni-hush.client" (list . "/slice") | nindent 4 }}
    timeoutSeconds: 1
    rules:
      - {apiGroups: [discovery.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [endpointslices], scope: Namespaced}
    namespaceSelector:
      matchExpressions:
        - {key: patroni-hush/inject, operator: In, values: ["true", "annotated"]}
    objectSelector:
      matchLabels: {endpointslice.kubernetes.io/managed-by: endpointslicemirroring-controller.k8s.io}
    matchConditions:
      - name: holds-patronis-lock
        expression: "['acquireTime', 'renewTime', 'transitions', 'ttl'].all(key, key in object.metadata.?annotations.orValue({}))"
      # A switchover never calls the webhook.
      - name: same-addresses
        expression: object.?endpoints == oldObject.?endpoints && object.?ports == oldObject.?ports
      # A call that hangs holds one of the mirroring controller's five workers for a second, and a switchover may
      # need that worker. So once a renewal has got through, only one in five calls again, unless the leader is new.
      - name: backs-off
        expression: >-
          !('renewTime' in oldObject.metadata.?annotations.orValue({})) ||
          timestamp(object.metadata.annotations.renewTime).getMilliseconds() % 5 == 0 ||
          timestamp(object.metadata.annotations.renewTime) - timestamp(object.metadata.annotations.acquireTime) < duration('2m')
  {{- end }}
---
# A webhook built for an older Kubernetes drops a native sidecar's restartPolicy, and the pod is then refused. If that
# webhook asks to be called again too, only one that comes after it can put the field back. This does nothing else.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "patroni-hush.repairName" . }}
  labels:
    {{- include "patroni-hush.labels" . | fromYaml | merge (dict "app.kubernetes.io/name" "patroni-hush-repair") | toYaml | nindent 4 }}
  {{- if eq $certificate.source "cert-manager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
  - name: repair.patroni-hush.invalid
    {{- include "patroni-hush.call" (list . "/repair") | nindent 4 }}
    objectSelector:
      matchLabels: {patroni-hush/agent: "true"}
{{- define "patroni-hush.call" -}}
{{ include "patroni-hush.client" . }}
# A later webhook may drop what it does not know.
reinvocationPolicy: IfNeeded
timeoutSeconds: {{ (first .).Values.webhook.timeoutSeconds }}
rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
{{- end }}
{{- define "patroni-hush.client" -}}
{{- $root := first . -}}
{{- $certificate := $root.Values.webhook.certificate -}}
admissionReviewVersions: [v1]
sideEffects: None
failurePolicy: Ignore
clientConfig:
  service: {namespace: {{ quote $root.Release.Namespace }}, name: {{ include "patroni-hush.fullname" $root }}, path: {{ last . }}, port: 443}
  {{- if eq $certificate.source "secret" }}
  caBundle: {{ required "webhook.certificate.caBundle is required when the source is `secret`" $certificate.caBundle | b64enc }}
  {{- end }}
{{- end }}
