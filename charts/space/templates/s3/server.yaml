{{- $s3 := .Values.s3 -}}
{{- if $s3.enabled -}}
{{- $storage := include "space.s3.storage" . -}}
{{- $placement := $s3 -}}
{{- $data := dict "emptyDir" dict -}}
{{- if eq $storage "claim" -}}
  {{- $data = dict "persistentVolumeClaim" (dict "claimName" (include "space.s3.claim" .)) -}}
{{- else if eq $storage "folder" -}}
  {{- $node := include "space.s3.node" . -}}
  {{- /* A new namespace has a new key, so it must not find the data of the one before. */ -}}
  {{- $fresh := ternary (now | date "2006-01-02-150405") "data" (empty $s3.folder.node) -}}
  {{- $folder := (include "space.s3.noted" . | fromJson).folder | default $fresh -}}
  {{- $data = dict "hostPath" (dict "path" (printf "%s/%s" $s3.folder.hostPath $folder) "type" "DirectoryOrCreate") -}}
  {{- /* A drain evicts it, and it must come straight back: the node's sessions leave by way of it. */ -}}
  {{- $cordon := dict "key" "node.kubernetes.io/unschedulable" "operator" "Exists" -}}
  {{- $placement = set (omit $s3 "tolerations") "tolerations" (append $s3.tolerations $cordon) -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "space.metadata" (list . "s3") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
data: {{ dict "node" $node "folder" $folder | toJson }}
---
{{ end -}}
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
      {{- include "space.pod" (list . $placement) | nindent 6 }}
      {{- if eq $storage "folder" }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchFields: [{ key: metadata.name, operator: In, values: [{{ include "space.s3.node" . | toJson }}] }]
      # The kubelet makes the folder as root, and applies no fsGroup to it.
      initContainers:
        - name: own-folder
          command: [chown, "65532:65532", /data]
          {{- include "space.container" (list . $s3) | nindent 10 }}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL], add: [CHOWN] }
          volumeMounts:
            - { name: data, mountPath: /data }
      {{- end }}
      containers:
        - name: s3
          # A pod that was deleted or evicted may still be running when its successor starts.
          command: [flock, --no-fork, /data, weed, -logtostderr, server]
          args:
            - -dir=/data
            # The master, the volume server and the filer ask for no credentials, so they stay on loopback.
            - -ip=127.0.0.1
            - -ip.bind=127.0.0.1
            # Or it waits 20 s for other masters.
            - -master.peers=none
            - -master.telemetry=false
            - -volume.preStopSeconds=0
            # As many small volumes as the disk holds. Space is given back one volume at a time.
            - -volume.max=0
            - -master.volumeSizeLimitMB=256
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
        - {{ set $data "name" "data" | toJson }}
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
