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

{{/*
The configuration travels in the pod's annotation. So if a bad one is applied with no hook to stop it, the old pods
keep theirs, also across a restart, and no new pod becomes ready to take their place.
*/}}
{{- define "patroni-hush.configVolume" -}}
name: config
downwardAPI:
  items:
    - {path: config.yaml, fieldRef: {fieldPath: "metadata.annotations['patroni-hush/config']"}}
{{- end -}}

{{/* What the pods of the webhook and of the hooks have in common. */}}
{{- define "patroni-hush.podSpec" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key := list "nodeSelector" "tolerations" "priorityClassName" }}
{{- if get $.Values.webhook $key }}
{{ pick $.Values.webhook $key | toYaml }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "patroni-hush.container" -}}
image: {{ include "patroni-hush.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{ toJson .Values.webhook.resources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{/*
A Job that Helm and Argo CD run as a hook, up to its pod's own fields. It takes `root`, its `name`, the hook's `events`,
the pod's `annotations`, and perhaps a `deadline` in seconds.
*/}}
{{- define "patroni-hush.hook" -}}
{{- $root := .root -}}
{{- $webhook := $root.Values.webhook -}}
{{- $labels := include "patroni-hush.labels" $root | fromYaml -}}
{{- /* A Job cannot be changed, so for `kubectl apply` each set of values needs one of its own. */ -}}
{{- $version := list $root.Values $root.Chart.Version | toJson | sha256sum | trunc 8 -}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "patroni-hush.fullname" $root | trunc 46 | trimSuffix "-" }}-{{ .name }}-{{ $version }}
  namespace: {{ quote $root.Release.Namespace }}
  labels: {{ toJson $labels }}
  annotations:
    helm.sh/hook: {{ .events }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  # A failed one is kept for its log, and `helm uninstall` does not remove hooks.
  ttlSecondsAfterFinished: 86400
  {{- with .deadline }}
  activeDeadlineSeconds: {{ . }}
  {{- end }}
  template:
    metadata:
      {{- /* The webhook's Service must not select it, and a mesh's proxy would keep it from ending. */}}
      {{- $own := dict "app.kubernetes.io/name" (print "patroni-hush-" .name) "patroni-hush/inject" "false" "sidecar.istio.io/inject" "false" }}
      labels: {{ merge $own $labels $webhook.podLabels | toJson }}
      annotations: {{ merge (dict "linkerd.io/inject" "disabled") .annotations $webhook.podAnnotations | toJson }}
    spec:
      restartPolicy: Never
      {{- include "patroni-hush.podSpec" $root | nindent 6 }}
      affinity: {{ pick ($webhook.affinity | default dict) "nodeAffinity" | toJson }}
{{- end -}}
