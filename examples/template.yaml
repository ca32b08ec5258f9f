# Sandboxes with `template: analysis` get this size and these variables, and start from a warm VM.
apiVersion: space.dev/v1alpha1
kind: SandboxTemplate
metadata:
  name: analysis
spec:
  resources:
    cpu: 1
    memory: 1Gi
    disk: 4Gi
  env:
    PYTHONUNBUFFERED: "1"
  workdir: /tmp
  warmPool: 1
