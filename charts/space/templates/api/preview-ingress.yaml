{{- /* An Ingress of its own, so that no annotation meant for the API, such as a sign-on, applies to a guest's pages. */ -}}
{{- $ingress := .Values.previews.ingress -}}
{{- if $ingress.enabled -}}
{{- $host := required "Set previews.ingress.host: previews need a host apart from the API's." $ingress.host -}}
{{- if and .Values.ingress.enabled (eq $host .Values.ingress.host) -}}
  {{- fail "Give previews.ingress.host another host than ingress.host, or a guest's pages could act as the API's." -}}
{{- end -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "space.metadata" (list . "previews") | nindent 2 }}
  {{- with $ingress.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ toJson . }}
  {{- end }}
  {{- with $ingress.tlsSecret }}
  tls:
    - { secretName: {{ toJson . }}, hosts: [{{ toJson $host }}] }
  {{- end }}
  rules:
    - host: {{ toJson $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: {{ include "space.name" (list . "api") }}, port: { name: previews } }
{{- end }}
