{{- define "space.api.access" -}}
accountAnnotations: {{ toJson .Values.api.serviceAccountAnnotations }}
cluster:
  - apiGroups: [space.dev]
    resources: [sandboxes, sessions, sandboxtemplates, sandboxapikeys, tenants, credentials, sandboxsignins]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [space.dev]
    resources: [sandboxnodes]
    verbs: [get, list, watch]
namespace:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ include "space.keySecrets" . | splitList "," | toJson }}
    verbs: [get]
{{- end -}}
{{ include "space.access" (list . "api" (include "space.api.access" . | fromYaml)) }}
