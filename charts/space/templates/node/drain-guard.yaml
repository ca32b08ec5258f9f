{{- if .Values.drainGuards.enabled -}}
# `kubectl drain` skips a DaemonSet's pods. The controller therefore keeps one of these on each node, which cannot be
# evicted, and deletes it once the node is cordoned and its last sandbox has ended. Its admission
# policy, in controller/policy.yaml, describes the same pod.
apiVersion: v1
kind: PodTemplate
metadata:
  {{- include "space.metadata" (list . "drain-guard") | nindent 2 }}
template:
  metadata:
    {{- include "space.podMetadata" (list . "drain-guard" dict) | nindent 4 }}
  spec:
    automountServiceAccountToken: false
    {{- include "space.pod" (list . (pick .Values.node "priorityClassName")) | nindent 4 }}
    tolerations: [{ operator: Exists }]
    # As PID 1, sleep ignores SIGTERM.
    terminationGracePeriodSeconds: 0
    containers:
      - name: guard
        command: [sleep, infinity]
        {{- $resources := dict "requests" (dict "cpu" "1m" "memory" "4Mi") }}
        {{- include "space.container" (list . (dict "resources" $resources)) | nindent 8 }}
        {{- include "space.restricted" . | nindent 8 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "space.metadata" (list . "drain-guard") | nindent 2 }}
spec:
  # More than there can ever be. maxUnavailable works only for pods whose owner can be scaled.
  minAvailable: 1000000
  selector:
    matchLabels:
      {{- include "space.selector" (list . "drain-guard") | nindent 6 }}
{{- end }}
