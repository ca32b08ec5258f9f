{{- $redis := .Values.redis -}}
{{- if not $redis.url -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "space.metadata" (list . "redis") | nindent 2 }}
spec:
  replicas: 1
  # Two at once would each hold half of the keys.
  strategy: { type: Recreate }
  selector:
    matchLabels:
      {{- include "space.selector" (list . "redis") | nindent 6 }}
  template:
    metadata:
      {{- include "space.podMetadata" (list . "redis" $redis) | nindent 6 }}
    spec:
      automountServiceAccountToken: false
      {{- include "space.pod" (list . $redis) | nindent 6 }}
      containers:
        - name: redis
          command: [redis-server]
          args:
            - --requirepass
            - $(REDIS_PASSWORD)
            - --save
            - ""
            - --maxmemory
            - {{ $redis.maxMemoryMiB | toJson }}mb
            - --maxmemory-policy
            - volatile-lru
          {{- include "space.container" (list . $redis) | nindent 10 }}
          {{- include "space.restricted" . | nindent 10 }}
          readinessProbe: { tcpSocket: { port: redis }, periodSeconds: 5, timeoutSeconds: 5 }
          livenessProbe: { tcpSocket: { port: redis }, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6 }
          ports:
            - { name: redis, containerPort: 6379 }
          env:
            {{- include "space.secretEnv" (list . "REDIS_PASSWORD" "redis" "password") | nindent 12 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "space.metadata" (list . "redis") | nindent 2 }}
spec:
  selector:
    {{- include "space.selector" (list . "redis") | nindent 4 }}
  ports:
    - { name: redis, port: 6379, targetPort: redis }
{{- end }}
