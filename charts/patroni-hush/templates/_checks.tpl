{{/* What the schema cannot check, or cannot explain. Without this, a bad value would show only once the webhook fails to start. */}}
{{- define "patroni-hush.checkValues" -}}
{{- $rules := (.Files.Get "settings.json" | fromJson).rules -}}
{{- include "patroni-hush.checkAgent" (list $rules "agent" .Values.agent) -}}
{{- range .Values.presets -}}
{{- include "patroni-hush.checkAgent" (list $rules (printf "presets[%s].agent" .name) .agent) -}}
{{- end -}}
{{- $defaults := (.Files.Get "settings.json" | fromJson).resources -}}
{{- $agent := mergeOverwrite $defaults (deepCopy (.Values.resources | default dict)) -}}
{{- include "patroni-hush.checkResources" (list "resources" $agent) -}}
{{- $spare := mergeOverwrite (deepCopy $agent) (deepCopy ((.Values.spare).resources | default dict)) -}}
{{- include "patroni-hush.checkResources" (list "spare.resources" $spare) -}}
{{- end -}}

{{/* Applies the rules that are generated from the program's table of settings. The message never repeats a value, which may hold a password. */}}
{{- define "patroni-hush.checkAgent" -}}
{{- $rules := first . -}}
{{- $where := index . 1 -}}
{{- range $name, $value := last . -}}
{{- $rule := get $rules $name -}}
{{- if and $rule (not (kindIs "invalid" $value)) -}}
{{- $text := kindIs "float64" $value | ternary (toJson $value) $value | toString | trim -}}
{{- $problem := printf "%s.%s must be %s" $where $name $rule.expected -}}
{{- range $rule.required }}{{ if not (regexMatch . $text) }}{{ fail $problem }}{{ end }}{{ end -}}
{{- range $rule.refused }}{{ if regexMatch . $text }}{{ fail $problem }}{{ end }}{{ end -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* A schema cannot compare two values. It has already checked that each is a number with one of these suffixes. */}}
{{- define "patroni-hush.checkResources" -}}
{{- $where := first . -}}
{{- $resources := last . -}}
{{- $factors := dict "" 1 "m" 1e-3 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 0x1p10 "Mi" 0x1p20 "Gi" 0x1p30 "Ti" 0x1p40 -}}
{{- range $name := list "cpu" "memory" "ephemeral-storage" -}}
{{- $sizes := list -}}
{{- range $kind := list $resources.requests $resources.limits -}}
{{- if hasKey $kind $name -}}
{{- $text := get $kind $name | toString -}}
{{- $number := trimAll "mkKMGTi" $text -}}
{{- $sizes = append $sizes (mulf $number (get $factors (trimPrefix $number $text))) -}}
{{- end -}}
{{- end -}}
{{- if and $sizes (or (le (first $sizes) 0.0) (gt (first $sizes) (last $sizes))) -}}
{{- fail (printf "%s needs a %s request above zero, and a limit that is no smaller" $where $name) -}}
{{- end -}}
{{- end -}}
{{- end -}}
