{{- $monitor := .Values.serviceMonitor -}}
{{- if $monitor.enabled -}}
# Apart from the API's Service, so that exposing that one exposes no metrics.
{{- range $component := list "api" "controller" "node" }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "space.name" (list $ $component) }}-ops
  namespace: {{ $.Release.Namespace | toJson }}
  labels:
    {{- include "space.labels" (list $ "metrics") | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "space.selector" (list $ $component) | nindent 4 }}
  ports:
    - { name: ops, port: 9090, targetPort: ops }
    {{- if eq $component "node" }}
    - { name: supervisor-ops, port: 9091, targetPort: supervisor-ops }
    {{- end }}
---
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "space.name" (list . "metrics") }}
  namespace: {{ .Release.Namespace | toJson }}
  labels: {{ merge (include "space.labels" (list . "metrics") | fromYaml) $monitor.labels | toJson }}
spec:
  selector:
    matchLabels:
      {{- include "space.selector" (list . "metrics") | nindent 6 }}
  endpoints:
    - { port: ops, path: /metrics, interval: {{ $monitor.interval | toJson }} }
    - { port: supervisor-ops, path: /metrics, interval: {{ $monitor.interval | toJson }} }
{{- end }}
