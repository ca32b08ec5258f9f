{{/*
A component's ServiceAccount, with its roles and their bindings. Takes (list ROOT COMPONENT ACCESS), where ACCESS has
the rules `cluster` and `namespace`, and perhaps `annotations` for all the objects or `accountAnnotations` for the one.
*/}}
{{- define "space.access" -}}
{{- $root := first . -}}
{{- $access := last . -}}
{{- $metadata := include "space.metadata" (initial .) | fromYaml | merge (pick $access "annotations") -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- toYaml $metadata | nindent 2 }}
  {{- with $access.accountAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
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

{{/*
An admission policy for the requests of one component's account, with its binding. Takes (list ROOT COMPONENT POLICY),
where POLICY has a `name` to follow the component's, `rules`, `validations`, and perhaps `variables`. With `forOthers`,
it is for the requests of everyone but that account.
*/}}
{{- define "space.policy" -}}
{{- $root := first . -}}
{{- $policy := last . -}}
{{- with $policy.Error }}{{ fail . }}{{ end -}}
{{- $account := include "space.name" (initial .) -}}
{{- $metadata := omit (include "space.metadata" (initial .) | fromYaml) "namespace" -}}
{{- $_ := set $metadata "name" (printf "%s-%s" $account $policy.name) -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      {{- toYaml $policy.rules | nindent 6 }}
  matchConditions:
    - name: account
      expression: request.userInfo.username {{ if $policy.forOthers }}!={{ else }}=={{ end }} "system:serviceaccount:{{ $root.Release.Namespace }}:{{ $account }}"
  {{- toYaml (pick $policy "variables" "validations") | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ $metadata.name }}
  validationActions: [Deny]
{{- end -}}
