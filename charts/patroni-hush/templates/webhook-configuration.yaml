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
    namespaceSelector: {{ include "patroni-hush.namespaceSelector" (list $ (dict "key" "patroni-hush/inject" "operator" "NotIn" "values" (list "false"))) }}
    objectSelector:
      matchLabels: {patroni-hush/inject: "true"}
    {{- else }}
    {{- $label := dict "patroni-hush/inject" (eq $way "namespace" | ternary "true" "annotated") }}
    namespaceSelector: {{ include "patroni-hush.namespaceSelector" (list $) | fromJson | merge (dict "matchLabels" $label) | toJson }}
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
  {{- if not (include "patroni-hush.isOff" .Values.webhook.keepPodsReady) }}
  # Kubernetes cannot leave a sidecar out of a pod's readiness. This is called only while one of ours is all that the
  # kubelet finds wrong.
  - name: ready.patroni-hush.invalid
    {{- include "patroni-hush.client" (list . "/status") | nindent 4 }}
    # The API server starts again if Patroni has written the pod meanwhile, and the kubelet's other reports wait.
    timeoutSeconds: {{ min 2 .Values.webhook.timeoutSeconds }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/status], scope: Namespaced}
    namespaceSelector: {{ include "patroni-hush.namespaceSelector" (list .) }}
    objectSelector:
      matchLabels: {patroni-hush/agent: "true"}
    matchConditions:
      - name: is-not-being-deleted
        expression: "!has(object.metadata.deletionTimestamp)"
      - name: the-kubelet-blames-containers
        expression: >-
          object.?status.?conditions.orValue([]).exists(c,
            c.type == 'Ready' && c.status == 'False' && c.?reason.orValue('') == 'ContainersNotReady')
      - name: only-ours-are-unready
        expression: >-
          object.?status.?containerStatuses.orValue([]).all(c, c.ready) &&
          object.spec.?initContainers.orValue([]).all(c,
            c.?restartPolicy.orValue('') != 'Always' || c.name in ['patroni-hush', 'patroni-hush-spare'] ||
            object.?status.?initContainerStatuses.orValue([]).exists(s, s.name == c.name && s.ready))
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
    namespaceSelector: {{ include "patroni-hush.namespaceSelector" (list .) }}
    objectSelector:
      matchLabels: {patroni-hush/agent: "true"}
{{- define "patroni-hush.call" -}}
{{ include "patroni-hush.client" . }}
timeoutSeconds: {{ (first .).Values.webhook.timeoutSeconds }}
# A later webhook may drop what it does not know.
reinvocationPolicy: IfNeeded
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
