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
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    # A later webhook may drop what it does not know, such as a native sidecar's restartPolicy.
    reinvocationPolicy: IfNeeded
    timeoutSeconds: {{ $.Values.webhook.timeoutSeconds }}
    clientConfig:
      service: {namespace: {{ quote $.Release.Namespace }}, name: {{ $name }}, path: /inject, port: 443}
      {{- if eq $certificate.source "secret" }}
      caBundle: {{ required "webhook.certificate.caBundle is required when the source is `secret`" $certificate.caBundle | b64enc }}
      {{- end }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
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
