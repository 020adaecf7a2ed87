{{- $name := include "patroni-hush.fullname" . -}}
{{- $webhook := .Values.webhook -}}
{{- $selfSigned := eq $webhook.certificate.source "self" -}}
{{- $grants := and $webhook.grantByLabel (not .Values.onlyNamespaces) -}}
{{- $limitRanges := $webhook.readLimitRanges -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "patroni-hush.metadata" . | nindent 2 }}
spec:
  replicas: {{ $webhook.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "patroni-hush.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "patroni-hush.labels" . | nindent 8 }}
        patroni-hush/inject: "false"
        {{- with $webhook.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        patroni-hush/config: {{ include "patroni-hush.injectorConfig" . | toJson }}
        {{- with $webhook.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: {{ or $selfSigned $grants $limitRanges | empty | not }}
      {{- include "patroni-hush.podSpec" . | nindent 6 }}
      {{- with $webhook.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "patroni-hush.selectorLabels" . | nindent 14 }}
      containers:
        - name: webhook
          {{- include "patroni-hush.container" . | nindent 10 }}
          args:
            - webhook
            - --config=/etc/patroni-hush/config/config.yaml
            - --listen=:{{ $webhook.port }}
            - --log-level={{ $webhook.logLevel }}
            - --log-format={{ $webhook.logFormat }}
            {{- if .Values.apiServer.clusterIP }}
            - {{ printf "--api-ip=%s" .Values.apiServer.clusterIP | quote }}
            - --api-port={{ .Values.apiServer.port }}
            {{- end }}
            {{- if $selfSigned }}
            - --namespace={{ .Release.Namespace }}
            - --tls-secret={{ include "patroni-hush.tlsSecret" . }}
            - --service={{ $name }}
            - --webhook-configuration={{ $name }}
            {{- else }}
            - --tls-dir=/etc/patroni-hush/tls
            {{- end }}
            - --repair-configuration={{ include "patroni-hush.repairName" . }}
            {{- if $limitRanges }}
            - --limit-ranges
            {{- with .Values.onlyNamespaces }}
            - {{ printf "--limit-ranges-in=%s" (join "," .) | quote }}
            {{- end }}
            {{- end }}
            {{- if $grants }}
            - --grant-role={{ $name }}-status
            {{- with .Values.namespaces }}
            - {{ printf "--grant-namespaces=%s" (join "," .) | quote }}
            {{- end }}
            {{- end }}
          ports:
            - {name: https, containerPort: {{ $webhook.port }}}
            - {name: metrics, containerPort: 9547}
          readinessProbe:
            httpGet: {path: /readyz, port: 9547}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: 9547}
            timeoutSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /etc/patroni-hush/config, readOnly: true}
            {{- if not $selfSigned }}
            - {name: tls, mountPath: /etc/patroni-hush/tls, readOnly: true}
            {{- end }}
      volumes:
        - {{ include "patroni-hush.configVolume" . | fromYaml | toJson }}
        {{- if not $selfSigned }}
        - name: tls
          secret: {secretName: {{ include "patroni-hush.tlsSecret" . | quote }}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "patroni-hush.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "patroni-hush.selectorLabels" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "patroni-hush.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "patroni-hush.selectorLabels" . | nindent 6 }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "patroni-hush.metadata" . | nindent 2 }}
