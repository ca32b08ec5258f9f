{{- define "space.api.access" -}}
cluster:
  - apiGroups: [space.dev]
    resources: [sandboxes, sandboxtemplates, sandboxapikeys, tenants]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [space.dev]
    resources: [sandboxnodes]
    verbs: [get, list, watch]
{{- end -}}
{{ include "space.access" (list . "api" (include "space.api.access" . | fromYaml)) }}
