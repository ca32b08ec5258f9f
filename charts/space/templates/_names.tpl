{{/* The prefix of every name. It leaves room for the longest suffix within a DNS label. */}}
{{- define "space.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-space" .Release.Name) (contains "space" .Release.Name) | replace "." "-" -}}
{{- /* A Service's name must start with a letter. */ -}}
{{- $name = ternary $name (printf "space-%s" $name) (regexMatch "^[a-z]" $name) -}}
{{- .Values.fullnameOverride | default $name | trunc 45 | trimAll "-" -}}
{{- end -}}

{{/* Those below take (list ROOT COMPONENT). */}}

{{- define "space.name" -}}
{{- include "space.fullname" (first .) }}-{{ last . -}}
{{- end -}}

{{- define "space.selector" -}}
app.kubernetes.io/name: space
app.kubernetes.io/instance: {{ (first .).Release.Name | toJson }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{/* Pods carry the selector alone, so that a new version of the chart does not by itself replace them. */}}
{{- define "space.labels" -}}
{{- $root := first . -}}
{{ include "space.selector" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | toJson }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" | trunc 63 | toJson }}
{{- end -}}

{{- define "space.metadata" -}}
name: {{ include "space.name" . }}
namespace: {{ (first .).Release.Namespace | toJson }}
labels:
  {{- include "space.labels" . | nindent 2 }}
{{- end -}}

{{/* Takes (list ROOT SUFFIX): the name of the Secret that was given, or of the one that the controller makes. */}}
{{- define "space.secretName" -}}
{{- $values := (first .).Values -}}
{{- $sections := dict "api-tls" $values.tls.api "controller-tls" $values.tls.controller "node-tls" $values.tls.node "egress-ca" $values.egress.authority "signing-key" $values.signingKey "api-key" $values.apiKey "redis" $values.redis "s3" $values.s3 -}}
{{- (get $sections (last .)).existingSecret | default (include "space.name" .) -}}
{{- end -}}

{{/* The same, quoted. */}}
{{- define "space.secret" -}}
{{- include "space.secretName" . | toJson -}}
{{- end -}}
