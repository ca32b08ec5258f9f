{{- $persistence := .Values.s3.persistence -}}
{{- if and .Values.s3.enabled $persistence.enabled (not $persistence.existingClaim) -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "space.metadata" (list . "s3") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: {{ $persistence.size | toJson }} }
  {{- with $persistence.storageClass }}
  storageClassName: {{ toJson . }}
  {{- end }}
{{- end }}
