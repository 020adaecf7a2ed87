# The program itself judges the values, before Helm or Argo CD changes anything. If it refuses one, the log of this
# Job's pod names it. An image that cannot be pulled fails here too.
{{- $config := dict "patroni-hush/config" (include "patroni-hush.injectorConfig" .) }}
{{ include "patroni-hush.hook" (dict "root" . "name" "check" "events" "pre-install,pre-upgrade" "annotations" $config "deadline" 600) }}
      automountServiceAccountToken: false
      containers:
        - name: check
          {{- include "patroni-hush.container" . | nindent 10 }}
          args:
            - webhook
            - --check
            - --config=/etc/patroni-hush/config/config.yaml
            {{- with .Values.apiServer.clusterIP }}
            - {{ printf "--api-ip=%s" . | quote }}
            {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/patroni-hush/config, readOnly: true}
      volumes:
        - {{ include "patroni-hush.configVolume" . | fromYaml | toJson }}
