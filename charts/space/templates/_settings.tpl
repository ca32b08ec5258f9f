{{/* What follows from the values. Each takes the root. */}}

{{- define "space.image" -}}
{{- $image := .Values.image -}}
{{- $repository := required "Set image.repository to an image built from the project's Dockerfile." $image.repository -}}
{{- $name := list (.Values.global.imageRegistry | default $image.registry | trimSuffix "/") $repository | compact | join "/" -}}
{{- if $image.digest -}}
{{ $name }}@{{ $image.digest }}
{{- else -}}
{{ $name }}:{{ $image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end -}}

{{- define "space.defaultIsolation" -}}
{{- $isolation := .Values.isolation -}}
{{- $isolation.default | default (ternary "Emulated" "UserKernel" $isolation.allowEmulation) -}}
{{- end -}}

{{- define "space.apiUrl" -}}
http://{{ include "space.name" (list . "api") }}.{{ .Release.Namespace }}.svc:{{ .Values.api.service.port | toJson }}
{{- end -}}

{{- define "space.redisUrl" -}}
{{- .Values.redis.url | default (printf "redis://%s.%s.svc:6379" (include "space.name" (list . "redis")) .Release.Namespace) -}}
{{- end -}}

{{/* The suffixes of the Secrets that the controller is to make, joined by commas. */}}
{{- define "space.generatedSecrets" -}}
{{- $suffixes := list -}}
{{- with .Values -}}
  {{- if ne (empty .tls.api.existingSecret) (empty .tls.node.existingSecret) -}}
    {{- fail "Set both tls.api.existingSecret and tls.node.existingSecret, or neither: each must trust the other's issuer." -}}
  {{- end -}}
  {{- if not .tls.api.existingSecret }}{{ $suffixes = list "ca" "api-tls" "node-tls" }}{{ end -}}
  {{- if not .apiKey.existingSecret }}{{ $suffixes = append $suffixes "api-key" }}{{ end -}}
  {{- if not (or .redis.url .redis.existingSecret) }}{{ $suffixes = append $suffixes "redis" }}{{ end -}}
  {{- if and .s3.enabled (not .s3.existingSecret) }}{{ $suffixes = append $suffixes "s3" }}{{ end -}}
{{- end -}}
{{- join "," $suffixes -}}
{{- end -}}
