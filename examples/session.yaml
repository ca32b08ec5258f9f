# kubectl apply -f examples/session.yaml     (or: space apply -f examples/session.yaml)
# kubectl patch sessions.space.dev refactor --type merge -p '{"spec": {"state": "Paused"}}'
apiVersion: space.dev/v1alpha1
kind: Session
metadata:
  name: refactor
spec:
  idleSeconds: 900
  snapshots: { intervalSeconds: 60, retentionSeconds: 604800 }
