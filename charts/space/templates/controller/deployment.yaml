{{- $controller := .Values.controller -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "space.metadata" (list . "controller") | nindent 2 }}
spec:
  replicas: {{ $controller.replicas | toJson }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      {{- include "space.selector" (list . "controller") | nindent 6 }}
  template:
    metadata:
      {{- /* Other storage replaces the pod, since it would go on with data keys that the new storage lacks. */}}
      {{- $annotations := merge (dict "space.dev/storage" (include "space.s3.place" .)) $controller.podAnnotations }}
      {{- include "space.podMetadata" (list . "controller" (dict "podLabels" $controller.podLabels "podAnnotations" $annotations)) | nindent 6 }}
    spec:
      serviceAccountName: {{ include "space.name" (list . "controller") }}
      automountServiceAccountToken: true
      {{- include "space.pod" (list . $controller) | nindent 6 }}
      {{- if not $controller.affinity }}
      {{- include "space.preferOtherNodes" (list . "controller") | nindent 6 }}
      {{- end }}
      containers:
        - name: controller
          args: [role, controller]
          {{- include "space.container" (list . $controller) | nindent 10 }}
          {{- include "space.restricted" . | nindent 10 }}
          {{- include "space.probes" "ops" | nindent 10 }}
          ports:
            - { name: ops, containerPort: 9090 }
          env:
            {{- include "space.roleEnv" (list . $controller) | nindent 12 }}
            {{- include "space.env" (dict
              "SPACE_DEFAULT_ISOLATION" (include "space.defaultIsolation" .)
              "SPACE_DEFAULT_QUOTAS" .Values.defaultQuotas
              "SPACE_EGRESS_ROOT_SECRET" (include "space.secretName" (list . "egress-ca"))
              "SPACE_GENERATE" (include "space.generatedSecrets" .)
              "SPACE_KEY_SECRETS" (include "space.keySecrets" .)
              "SPACE_NODE_LOST_SECONDS" $controller.nodeLostSeconds
              "SPACE_OVERCOMMIT_CPU" $controller.overcommit.cpu
              "SPACE_OVERCOMMIT_MEMORY" $controller.overcommit.memory
              "SPACE_OVERCOMMIT_DISK" $controller.overcommit.disk
              "SPACE_PUBLIC_URL" (include "space.publicUrl" .)
              "SPACE_REDIS_SECRET" (include "space.redisSecret" .)
              "SPACE_REDIS_URL" (include "space.redisUrl" .)
              "SPACE_S3_SECRET" (include "space.bucketSecret" .)
              "SPACE_SIGNING_KEY_SECRET" (include "space.secretName" (list . "signing-key"))
              "SPACE_TLS_SECRET" (include "space.secretName" (list . "controller-tls"))
            ) | nindent 12 }}
            {{- include "space.bucketEnv" . | nindent 12 }}
            {{- include "space.keyEnv" . | nindent 12 }}
            {{- include "space.egressEnv" . | nindent 12 }}
            {{- range $controller.extraEnv }}
            - {{ toJson . }}
            {{- end }}
      {{- if .Values.egress.ca }}
          volumeMounts:
            {{- include "space.upstreamCa.mount" . | nindent 12 }}
      volumes:
        {{- include "space.upstreamCa.volume" . | nindent 8 }}
      {{- end }}
---
{{ include "space.disruptionBudget" (list . "controller" $controller) }}
