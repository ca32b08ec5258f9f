# kubectl apply -f examples/sandbox.yaml     (or: space apply -f examples/sandbox.yaml)
# kubectl get sandboxes.space.dev hello -o jsonpath='{.status.output}'
apiVersion: space.dev/v1alpha1
kind: Sandbox
metadata:
  name: hello
spec:
  command: [python3, -c, "import platform; print(6 * 7, platform.release())"]
  captureOutput: true
  ttlSeconds: 600
