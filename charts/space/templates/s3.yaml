{{- $s3 := .Values.s3 -}}
{{- if $s3.enabled -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "space.metadata" (list . "s3") | nindent 2 }}
spec:
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels:
      {{- include "space.selector" (list . "s3") | nindent 6 }}
  template:
    metadata:
      {{- include "space.podMetadata" (list . "s3" $s3) | nindent 6 }}
    spec:
      automountServiceAccountToken: false
      {{- include "space.pod" (list . $s3) | nindent 6 }}
      containers:
        - name: s3
          command: [weed, -logtostderr, server]
          args:
            - -dir=/data
            # The master, the volume server and the filer ask for no credentials, so they stay on loopback.
            - -ip=127.0.0.1
            - -ip.bind=127.0.0.1
            # Or it waits 20 s for other masters.
            - -master.peers=none
            - -master.telemetry=false
            - -volume.preStopSeconds=0
            - -s3
            - -s3.ip.bind=0.0.0.0
            - -s3.port.iceberg=0
          {{- include "space.container" (list . $s3) | nindent 10 }}
          {{- include "space.restricted" . | nindent 10 }}
          startupProbe: { tcpSocket: { port: s3 }, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 150 }
          readinessProbe: { tcpSocket: { port: s3 }, periodSeconds: 5, timeoutSeconds: 5 }
          livenessProbe: { tcpSocket: { port: s3 }, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6 }
          ports:
            - { name: s3, containerPort: 8333 }
          env:
            {{- include "space.secretEnv" (list . "AWS_ACCESS_KEY_ID" "s3" "accessKeyId") | nindent 12 }}
            {{- include "space.secretEnv" (list . "AWS_SECRET_ACCESS_KEY" "s3" "secretAccessKey") | nindent 12 }}
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: sockets, mountPath: /tmp }
      volumes:
        - { name: data, emptyDir: {} }
        - { name: sockets, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  {{- include "space.metadata" (list . "s3") | nindent 2 }}
spec:
  selector:
    {{- include "space.selector" (list . "s3") | nindent 4 }}
  ports:
    - { name: s3, port: 8333, targetPort: s3 }
{{- end }}
