{{- define "space.controller.access" -}}
{{- $generated := include "space.generatedSecrets" . | splitList "," | compact -}}
{{- $readable := list (include "space.bucketSecret" .) (include "space.redisSecret" .) -}}
{{- range list "controller-tls" "egress-ca" "signing-key" -}}
  {{- $readable = append $readable (include "space.secretName" (list $ .)) -}}
{{- end -}}
{{- range $generated }}{{ $readable = append $readable (include "space.name" (list $ .)) }}{{ end -}}
{{- $readable = concat $readable (include "space.keySecrets" . | splitList ",") | compact | uniq -}}
accountAnnotations: {{ toJson .Values.controller.serviceAccountAnnotations }}
cluster:
  - apiGroups: [space.dev]
    resources: [sandboxes]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [space.dev]
    resources: [sessions, sandboxsignins]
    verbs: [get, list, watch, update, delete]
  - apiGroups: [space.dev]
    resources: [sandboxtemplates, tenants, credentials]
    verbs: [get, list, watch]
  # Setting an object's owner can need the right to delete it.
  - apiGroups: [space.dev]
    resources: [sandboxnodes]
    verbs: [get, list, watch, update, delete]
  - apiGroups: [space.dev]
    resources:
      - credentials/status
      - sandboxes/status
      - sandboxnodes/status
      - sandboxsignins/status
      - sandboxtemplates/status
      - sessions/status
      - tenants/status
    verbs: [update]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
namespace:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, create, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "space.name" (list . "controller") }}]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [podtemplates]
    resourceNames: [{{ include "space.name" (list . "drain-guard") }}]
    verbs: [list, watch]
  # With guards turned off, it still removes those that it had made.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, delete{{ if .Values.drainGuards.enabled }}, create{{ end }}]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ toJson $readable }}
    verbs: [get]
  {{- if $generated }}
  # Kubernetes cannot limit a create to certain names.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  {{- end }}
{{- end -}}
{{ include "space.access" (list . "controller" (include "space.controller.access" . | fromYaml)) }}
