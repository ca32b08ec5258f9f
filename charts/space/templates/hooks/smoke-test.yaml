{{- $placement := pick .Values.api "nodeSelector" "tolerations" "resources" -}}
apiVersion: v1
kind: Pod
metadata:
  {{- include "space.metadata" (list . "smoke-test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    # It stays after it has run, or `helm test --logs` would find nothing. The uninstall hook removes it.
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- include "space.pod" (list . $placement) | nindent 2 }}
  containers:
    - name: smoke-test
      args: [role, smoke-test]
      {{- include "space.container" (list . $placement) | nindent 6 }}
      {{- include "space.restricted" . | nindent 6 }}
      env:
        {{- include "space.roleEnv" (list . dict) | nindent 8 }}
        {{- include "space.env" (dict "SPACE_URL" (include "space.apiUrl" .)) | nindent 8 }}
        {{- include "space.secretEnv" (list . "SPACE_API_KEY" "api-key" "apiKey") | nindent 8 }}
