{{/*
What the schema cannot say about the values. The program has the same rules, and a test holds the two together:
without these, a bad value would show only once the webhook fails to start.
*/}}

{{- define "patroni-hush.checkValues" -}}
{{- include "patroni-hush.checkAgent" (list "agent" .Values.agent) -}}
{{- range .Values.presets -}}
{{- include "patroni-hush.checkAgent" (list (printf "presets[%s].agent" .name) .agent) -}}
{{- end -}}
{{- $defaults := dict "requests" (dict "cpu" "10m" "memory" "32Mi") "limits" (dict "cpu" "250m" "memory" "128Mi") -}}
{{- $agent := mergeOverwrite $defaults (deepCopy (.Values.resources | default dict)) -}}
{{- include "patroni-hush.checkResources" (list "resources" $agent) -}}
{{- $spare := mergeOverwrite (deepCopy $agent) (deepCopy ((.Values.spare).resources | default dict)) -}}
{{- include "patroni-hush.checkResources" (list "spare.resources" $spare) -}}
{{- end -}}

{{/* The sum of the terms in a text such as 1h30m. It takes the text, and the factor of each unit. */}}
{{- define "patroni-hush.sum" -}}
{{- $units := index . 1 -}}
{{- $sum := 0.0 -}}
{{- range regexFindAll "[0-9.]+([eE][-+]?[0-9]+)? *[A-Za-z]*" (first .) -1 -}}
{{- $unit := regexFind "[A-Za-z]*$" . -}}
{{- $sum = addf $sum (mulf (trimSuffix $unit . | trim | float64) (get $units $unit | default 0)) -}}
{{- end -}}
{{- $sum -}}
{{- end -}}

{{- define "patroni-hush.bytes" -}}
{{- $units := dict "" 1 "B" 1 "m" 0.001 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 -}}
{{- range $unit, $factor := dict "K" 1024 "M" 1048576 "G" 1073741824 "T" 1099511627776 -}}
{{- range list "i" "iB" "B" }}{{ $_ := set $units (print $unit .) $factor }}{{ end -}}
{{- end -}}
{{- include "patroni-hush.sum" (list (toString .) (set $units "kB" 1024)) -}}
{{- end -}}

{{- define "patroni-hush.checkResources" -}}
{{- $where := first . -}}
{{- $resources := last . -}}
{{- range $name := list "cpu" "memory" "ephemeral-storage" -}}
{{- $sizes := list -}}
{{- range $kind := list $resources.requests $resources.limits -}}
{{- if hasKey $kind $name }}{{ $sizes = append $sizes (include "patroni-hush.bytes" (get $kind $name) | float64) }}{{ end -}}
{{- end -}}
{{- if and $sizes (or (le (first $sizes) 0.0) (gt (first $sizes) (last $sizes))) -}}
{{- fail (printf "%s needs a %s request above zero, and a limit that is no smaller" $where $name) -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{- define "patroni-hush.checkAgent" -}}
{{- $where := first . -}}
{{- range $name, $value := last . -}}
{{- if not (kindIs "invalid" $value) -}}
{{- $text := kindIs "float64" $value | ternary (toJson $value) $value | toString | trim -}}
{{- with include "patroni-hush.problem" (list $name $text) -}}
{{- fail (printf "%s.%s must be %s" $where $name .) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* What a setting must be, if it is not. It takes the setting's name and text. */}}
{{- define "patroni-hush.problem" -}}
{{- $name := first . -}}
{{- $text := last . -}}
{{- $number := `([0-9]+\.?[0-9]*|\.[0-9]+) *` -}}

{{- if eq $name "lag-threshold" -}}
  {{- $bytes := include "patroni-hush.bytes" $text | float64 -}}
  {{- if not (and (regexMatch (printf "^%s([kMGT]|[KMGT](i|iB|B)|kB|B)?$" $number) $text) (gt $bytes 0.0) (le $bytes 0x1p62)) -}}
    a size above zero, such as 16Mi
  {{- end -}}

{{- else if and (eq $name "pod-refresh") (has $text (list "never" "off" "false")) -}}

{{- else if has $name (list "heartbeat" "pod-refresh" "min-interval" "pass-after-change" "shutdown-timeout") -}}
  {{- $units := dict "ms" 0.001 "s" 1 "m" 60 "min" 60 "h" 3600 "d" 86400 -}}
  {{- $seconds := include "patroni-hush.sum" (list $text $units) | float64 -}}
  {{- if or (not (regexMatch (printf "^(0|(%s(ms|s|m|min|h|d) *)+)$" $number) $text)) (gt $seconds 31622400.0) -}}
    a duration with a unit, such as 90s or 1h30m, up to a year
  {{- else if and (eq $name "heartbeat") (lt $seconds 1.0) -}}
    1s or more
  {{- end -}}

{{- else if eq $name "patroni-url" -}}
  {{- $url := `^(?i:https?)://([^/@\s]*@)?(\[[0-9a-fA-F:.]+\]|[\w.~-]+)(:[0-9]+)?([/?]([\w.~!$&'()*+,;=:@/?-]|%[0-9a-fA-F]{2})*)?$` -}}
  {{- $port := regexReplaceAll $url $text "${3}" | trimPrefix ":" | default "80" | float64 -}}
  {{- if not (and (regexMatch $url $text) (ge $port 1.0) (le $port 65535.0)) -}}
    http://HOST:PORT or https://HOST:PORT, with or without a path
  {{- end -}}

{{- else if eq $name "postgres-dsn" -}}
  {{- $key := "(host|hostaddr|port|dbname|user|password|passfile|service|options|channel_binding|connect_timeout|client_encoding|(fallback_)?application_name|keepalives(_idle|_interval|_count)?|tcp_user_timeout|ssl(mode|compression|cert|key|password|rootcert|crl|crldir|sni|_min_protocol_version|_max_protocol_version)|requiressl|requirepeer|gssencmode|krbsrvname|gsslib|replication|target_session_attrs)" -}}
  {{- $pairs := printf `^(%s\s*=\s*('([^'\\]|\\.)*'\s*|([^'\s\\]|\\.)([^\s\\]|\\.)*(\s+|$)|$))*$` $key -}}
  {{- $uri := printf `^postgres(ql)?://([^@/]*@)?[^,/?@]*(/[^?]*)?(\?((%s|ssl)=[^&=]*(&|$))*)?$` $key -}}
  {{- $flawed := regexMatch `(^|[\s?&])host\s*=\s*[^\s&]*,|^postgres(ql)?://.*%([^0-9a-fA-F]|.[^0-9a-fA-F]|.?$)` $text -}}
  {{- if or $flawed (not (or (regexMatch $pairs $text) (regexMatch $uri $text))) -}}
    a libpq connection string for one host
  {{- end -}}
{{- end -}}
{{- end -}}
