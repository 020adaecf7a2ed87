{{- define "patroni-hush.fullname" -}}
{{- $name := contains "patroni-hush" .Release.Name | ternary .Release.Name (printf "%s-patroni-hush" .Release.Name) -}}
{{- $name | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "patroni-hush.selectorLabels" -}}
app.kubernetes.io/name: patroni-hush
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "patroni-hush.labels" -}}
{{ include "patroni-hush.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* The metadata of an object that is named after the release, and lives in its namespace. */}}
{{- define "patroni-hush.metadata" -}}
name: {{ include "patroni-hush.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "patroni-hush.labels" . | nindent 2 }}
{{- end -}}

{{/* For a safeguard, which only `false` turns off. After `--reuse-values`, a value can be missing. */}}
{{- define "patroni-hush.isOff" -}}
{{- if eq (toString .) "false" }}true{{ end -}}
{{- end -}}

{{- define "patroni-hush.image" -}}
{{- $image := .Values.image -}}
{{- $name := list (trimSuffix "/" $image.registry) $image.repository | compact | join "/" -}}
{{- if $image.digest -}}
{{ $name }}@{{ $image.digest }}
{{- else -}}
{{ $name }}:{{ kindIs "float64" $image.tag | ternary (int64 $image.tag) $image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end -}}

{{/* It takes the root and the name of a ClusterRole. */}}
{{- define "patroni-hush.bindToWebhook" -}}
{{- $root := first . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ last . }}
  labels:
    {{- include "patroni-hush.labels" $root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ last . }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote $root.Release.Namespace }}, name: {{ include "patroni-hush.fullname" $root }}}
{{- end -}}

{{/* A namespaceSelector that keeps to `onlyNamespaces`. It takes the root, and any further match expressions. */}}
{{- define "patroni-hush.namespaceSelector" -}}
{{- $expressions := rest . -}}
{{- with (first .).Values.onlyNamespaces -}}
{{- $expressions = append $expressions (dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" .) -}}
{{- end -}}
{{- $expressions | empty | ternary dict (dict "matchExpressions" $expressions) | toJson -}}
{{- end -}}

{{/*
Gives rules to a service account of the release: everywhere, or in each of `onlyNamespaces`. It takes `root`, the
role's `name`, the `account`, and the `rules` as text.
*/}}
{{- define "patroni-hush.grant" -}}
{{- $only := .root.Values.onlyNamespaces -}}
{{- range $only | empty | ternary (list "") (include "patroni-hush.existing" (list .root $only) | fromJsonArray) }}
{{ include "patroni-hush.role" (merge (dict "namespace" .) $) }}
{{- end -}}
{{- end -}}

{{/* The same in one `namespace`, or as a ClusterRole if that is empty. */}}
{{- define "patroni-hush.role" -}}
{{- $kind := .namespace | empty | ternary "ClusterRole" "Role" -}}
{{- $metadata := dict "name" .name "labels" (include "patroni-hush.labels" .root | fromYaml) -}}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{ toJson $metadata }}
rules:
  {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote .root.Release.Namespace }}, name: {{ .account }}}
{{- end -}}

{{/* The API server calls webhooks in the order of their configurations' names. */}}
{{- define "patroni-hush.repairName" -}}
zzzzzzzz-{{ include "patroni-hush.fullname" . }}
{{- end -}}

{{- define "patroni-hush.tlsSecret" -}}
{{- $certificate := .Values.webhook.certificate -}}
{{- if eq $certificate.source "secret" -}}
{{ required "webhook.certificate.secretName is required when the source is `secret`" $certificate.secretName }}
{{- else -}}
{{ include "patroni-hush.fullname" . }}-{{ eq $certificate.source "self" | ternary "ca" "tls" }}
{{- end -}}
{{- end -}}

{{/* The file that `patroni-hush webhook --config` reads. */}}
{{- define "patroni-hush.injectorConfig" -}}
{{- $config := pick .Values "agent" "postgres" "presets" "resources" "spare" -}}
{{- $_ := set $config "image" (include "patroni-hush.image" .) -}}
{{- $_ = set $config "imagePullPolicy" .Values.image.pullPolicy -}}
{{- $_ = set $config "imagePullSecrets" .Values.image.pullSecrets -}}
{{- toYaml $config -}}
{{- end -}}
