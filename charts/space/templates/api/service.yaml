{{- $service := .Values.api.service -}}
{{- $previews := .Values.previews.service -}}
{{- if eq (int $service.port) (int $previews.port) }}{{ fail "Give previews.service.port another port than api.service.port." }}{{ end -}}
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
    - name: previews
      port: {{ $previews.port | toJson }}
      targetPort: previews
      {{- with $previews.nodePort }}
      nodePort: {{ toJson . }}
      {{- end }}
