{{- with .Values.egress.ca -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "space.metadata" (list $ "upstream-ca") | nindent 2 }}
data:
  ca.crt: {{ toJson . }}
{{- end }}
