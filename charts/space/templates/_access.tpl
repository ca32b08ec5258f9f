{{/*
A component's ServiceAccount, with its roles and their bindings. Takes (list ROOT COMPONENT ACCESS), where ACCESS has
the rules `cluster` and `namespace`, and perhaps `annotations` for all the objects.
*/}}
{{- define "space.access" -}}
{{- $root := first . -}}
{{- $access := last . -}}
{{- $metadata := include "space.metadata" (initial .) | fromYaml | merge (pick $access "annotations") -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- toYaml $metadata | nindent 2 }}
automountServiceAccountToken: false
{{- range $kind, $rules := dict "ClusterRole" $access.cluster "Role" $access.namespace }}
{{- if $rules }}
{{- $scoped := ternary $metadata (omit $metadata "namespace") (eq $kind "Role") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $scoped | nindent 2 }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $scoped | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $metadata.name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $metadata.name }}, namespace: {{ $root.Release.Namespace | toJson }} }
{{- end }}
{{- end }}
{{- end -}}
