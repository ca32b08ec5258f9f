{{- $service := .Values.api.service -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "space.metadata" (list . "api") | nindent 2 }}
  {{- with $service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $service.type }}
  selector:
    {{- include "space.selector" (list . "api") | nindent 4 }}
  ports:
    - name: http
      port: {{ $service.port | toJson }}
      targetPort: http
      {{- with $service.nodePort }}
      nodePort: {{ toJson . }}
      {{- end }}
