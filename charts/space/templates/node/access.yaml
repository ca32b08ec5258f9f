{{- define "space.node.access" -}}
accountAnnotations: {{ toJson .Values.node.serviceAccountAnnotations }}
cluster:
  - apiGroups: [space.dev]
    resources: [sandboxes]
    verbs: [get, list, watch, update]
  - apiGroups: [space.dev]
    resources: [sandboxtemplates]
    verbs: [get, list, watch]
  - apiGroups: [space.dev]
    resources: [sandboxnodes]
    verbs: [get, create]
  - apiGroups: [space.dev]
    resources: [sandboxes/status, sandboxnodes/status]
    verbs: [update]
namespace:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, patch]
{{- end -}}
{{ include "space.access" (list . "node" (include "space.node.access" . | fromYaml)) }}
