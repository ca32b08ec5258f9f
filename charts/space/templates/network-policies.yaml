{{- /* Takes (list ROOT COMPONENT): those pods, as a peer. */ -}}
{{- define "space.peer" -}}
{ podSelector: { matchLabels: {{ include "space.selector" . | fromYaml | toJson }} } }
{{- end -}}

{{- /* Takes (list ROOT COMPONENT). The caller goes on with the spec. */ -}}
{{- define "space.networkPolicy" -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "space.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "space.selector" . | nindent 6 }}
{{- end -}}

{{- /* The roles' egress is left open, for the gateways, OAuth calls and the Kubernetes API server, which no portable rule can name. */ -}}
{{- if .Values.networkPolicy.enabled -}}
{{- $scrapers := .Values.networkPolicy.metricsFrom | default (list (dict "namespaceSelector" dict)) | toJson -}}
{{ include "space.networkPolicy" (list . "api") }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 8080 }]
      {{- with .Values.networkPolicy.apiFrom }}
      from:
        - {{ include "space.peer" (list $ "smoke-test") }}
        {{- range . }}
        - {{ toJson . }}
        {{- end }}
      {{- end }}
    - ports: [{ port: 8081 }]
      {{- with .Values.networkPolicy.previewsFrom }}
      from: {{ toJson . }}
      {{- end }}
    - ports: [{ port: 9090 }]
      from: {{ $scrapers }}
---
{{ include "space.networkPolicy" (list . "controller") }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 9090 }]
      from: {{ $scrapers }}
---
{{ include "space.networkPolicy" (list . "node") }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 7443 }]
      from: [{{ include "space.peer" (list . "api") }}, {{ include "space.peer" (list . "controller") }}]
    - ports: [{ port: 9090 }, { port: 9091 }]
      from: {{ $scrapers }}
{{- if .Values.drainGuards.enabled }}
---
{{ include "space.networkPolicy" (list . "drain-guard") }}
  policyTypes: [Ingress, Egress]
{{- end }}
{{- if not .Values.redis.url }}
---
{{ include "space.networkPolicy" (list . "redis") }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: 6379 }]
      from: [{{ include "space.peer" (list . "api") }}, {{ include "space.peer" (list . "controller") }}]
{{- end }}
{{- if .Values.s3.enabled }}
---
{{ include "space.networkPolicy" (list . "s3") }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: 8333 }]
      from:
        {{- range list "api" "controller" "node" }}
        - {{ include "space.peer" (list $ .) }}
        {{- end }}
{{- end }}
{{- end }}
