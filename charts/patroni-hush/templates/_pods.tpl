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
the pod's `annotations`, and perhaps a `deadline` in seconds, whether to `keep` it for its log even after a
success, and the `target` that tells it from others of its name.
*/}}
{{- define "patroni-hush.hook" -}}
{{- $root := .root -}}
{{- $webhook := $root.Values.webhook -}}
{{- $labels := include "patroni-hush.labels" $root | fromYaml -}}
{{- /* A Job cannot be changed, so for `kubectl apply` each set of values needs one of its own. */ -}}
{{- $version := list $root.Values $root.Chart.Version .target | toJson | sha256sum | trunc 8 -}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "patroni-hush.fullname" $root | trunc 46 | trimSuffix "-" }}-{{ .name }}-{{ $version }}
  namespace: {{ quote $root.Release.Namespace }}
  labels: {{ toJson $labels }}
  annotations:
    helm.sh/hook: {{ .events }}
    helm.sh/hook-delete-policy: before-hook-creation{{ if not .keep }},hook-succeeded{{ end }}
    helm.sh/hook-output-log-policy: hook-failed{{ if .keep }},hook-succeeded{{ end }}
spec:
  backoffLimit: 0
  # `helm uninstall` does not remove hooks.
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
