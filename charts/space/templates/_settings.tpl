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

{{/* Takes the values of an Ingress. Empty unless that has a host. */}}
{{- define "space.ingressUrl" -}}
{{- if and .enabled .host }}{{ ternary "http" "https" (empty .tlsSecret) }}://{{ .host }}{{ end -}}
{{- end -}}

{{- define "space.publicUrl" -}}
{{- $ingress := include "space.ingressUrl" .Values.ingress -}}
{{- .Values.publicUrl | default (ternary "" $ingress (contains "*" $ingress)) -}}
{{- end -}}

{{- define "space.previewUrl" -}}
{{- .Values.previews.url | default (include "space.ingressUrl" .Values.previews.ingress) -}}
{{- end -}}

{{/* The name of the Secret with Redis's password. It is empty if Redis is sent none. */}}
{{- define "space.redisSecret" -}}
{{- .Values.redis.existingSecret | default (ternary (include "space.name" (list . "redis")) "" (empty .Values.redis.url)) -}}
{{- end -}}

{{- define "space.redisUrl" -}}
{{- .Values.redis.url | default (printf "redis://%s.%s.svc:6379" (include "space.name" (list . "redis")) .Release.Namespace) -}}
{{- end -}}

{{/* The suffixes of the Secrets that the controller is to make, joined by commas. */}}
{{- define "space.generatedSecrets" -}}
{{- $suffixes := list -}}
{{- with .Values -}}
  {{- $given := list .tls.api.existingSecret .tls.controller.existingSecret .tls.node.existingSecret | compact -}}
  {{- if not (has (len $given) (list 0 3)) -}}
    {{- fail "Set tls.api.existingSecret, tls.controller.existingSecret and tls.node.existingSecret, or none: they must trust each other's issuer." -}}
  {{- end -}}
  {{- if not $given }}{{ $suffixes = list "ca" "api-tls" "controller-tls" "node-tls" }}{{ end -}}
  {{- if not .egress.authority.existingSecret }}{{ $suffixes = append $suffixes "egress-ca" }}{{ end -}}
  {{- if not .signingKey.existingSecret }}{{ $suffixes = append $suffixes "signing-key" }}{{ end -}}
  {{- if not .apiKey.existingSecret }}{{ $suffixes = append $suffixes "api-key" }}{{ end -}}
  {{- if not (or .redis.url .redis.existingSecret) }}{{ $suffixes = append $suffixes "redis" }}{{ end -}}
  {{- if and .s3.enabled (not .s3.existingSecret) }}{{ $suffixes = append $suffixes "s3" }}{{ end -}}
  {{- if not .encryption.defaultKey }}{{ $suffixes = append $suffixes "default-key" }}{{ end -}}
{{- end -}}
{{- join "," $suffixes -}}
{{- end -}}
