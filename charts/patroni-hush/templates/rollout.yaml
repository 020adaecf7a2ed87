{{- if (.Values.rollout).enabled }}
{{- $name := printf "%s-rollout" (include "patroni-hush.fullname" .) }}
{{- $grant := dict "root" . "name" $name "account" $name "rules" (include "patroni-hush.rolloutRules" .) }}
{{- $only := .Values.onlyNamespaces }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "patroni-hush.labels" . | nindent 4 }}
{{ include "patroni-hush.grant" $grant }}
{{- if $only }}
{{- /* To read its own image, and to wait until the webhook's pods have been replaced. */}}
{{- $rules := `- {apiGroups: [""], resources: [pods], verbs: [get, list]}` }}
{{ include "patroni-hush.role" (merge (dict "name" (print $name "-wait") "namespace" .Release.Namespace "rules" $rules) $grant) }}
{{- end }}
{{- range $only | empty | ternary (list "") (include "patroni-hush.existing" (list . $only) | fromJsonArray) }}
---
{{ include "patroni-hush.hook" (dict "root" $ "name" "rollout" "events" "post-install,post-upgrade,post-rollback" "annotations" dict "keep" true "target" .) }}
      serviceAccountName: {{ $name }}
      containers:
        - name: rollout
          {{- include "patroni-hush.container" $ | nindent 10 }}
          args:
            - rollout
            - {{ empty . | ternary "--all-namespaces" (print "--namespace=" .) }}
            - --yes
            - --expect-image=own
            {{- if not (include "patroni-hush.isOff" $.Values.rollout.inPlaceOnly) }}
            - --in-place-only
            - --keep-going
            {{- end }}
            {{- range $.Values.rollout.extraArgs }}
            - {{ quote . }}
            {{- end }}
{{- end }}
{{- end }}

{{- define "patroni-hush.rolloutRules" -}}
# `create` is for dry runs, and for the pod that tries a new image.
- {apiGroups: [""], resources: [pods], verbs: [get, list, create, patch]}
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
- {apiGroups: [""], resources: [endpoints, configmaps], verbs: [get, list]}
- {apiGroups: [""], resources: [events], verbs: [create]}
- {apiGroups: [apps], resources: [statefulsets], verbs: [get, list]}
- {apiGroups: [apps], resources: [controllerrevisions], verbs: [get]}
# The rollout's lock, and the agents' reports.
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, create, update, patch, delete]}
- {apiGroups: [postgres-operator.crunchydata.com, upstream.pgv2.percona.com], resources: [postgresclusters], verbs: [get]}
{{- if not .Values.onlyNamespaces }}
# For the kubelets' versions.
- {apiGroups: [""], resources: [nodes], verbs: [get]}
{{- end }}
{{- if include "patroni-hush.isOff" .Values.rollout.inPlaceOnly }}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
# To ask PostgreSQL and Patroni what a new pod or a switchover would cost.
- {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
- {apiGroups: [""], resources: [pods/proxy, persistentvolumeclaims], verbs: [get]}
- {apiGroups: [""], resources: [resourcequotas], verbs: [list]}
# To ask Patroni for a switchover.
- {apiGroups: [""], resources: [endpoints, configmaps], verbs: [create, patch]}
{{- end }}
{{- end }}
