# Every pod runs this one image.
image:
  registry: ""
  # Required. Build it from the project's Dockerfile.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  # sha256:... It wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

global:
  # Wins over image.registry.
  imageRegistry: ""
  # Added to image.pullSecrets.
  imagePullSecrets: []

# The prefix of every object's name. By default it is the release's name, with "-space" unless it has that word.
fullnameOverride: ""

isolation:
  # The least that a sandbox gets unless it asks: Hardware, UserKernel or Emulated.
  # If empty, it is UserKernel, or Emulated with allowEmulation.
  default: ""
  # Lets nodes offer QEMU without KVM. That is no security boundary: use it for trials only.
  allowEmulation: false
  # If false, nodes never open /dev/kvm.
  useKvm: true

# The quotas of a namespace that has no Tenant, in the form of a Tenant's spec.quotas.
defaultQuotas: {}

crds:
  # Turn this off if you apply the project's crds/ folder yourself.
  install: true

# Confine the controller to its own pods and Secrets, and each node's agent to its own objects, which roles alone cannot.
admissionPolicies:
  enabled: true

# An idle pod on each node makes `kubectl drain` wait for the node's sandboxes. It also keeps an autoscaler from removing
# the node, even an empty one. Without it, a node that is removed takes its sandboxes along.
drainGuards:
  enabled: true

# The first operator key.
apiKey:
  # A Secret with the key `apiKey`. If empty, the controller makes one.
  existingSecret: ""

# Mutual TLS from the API to the nodes. Give both Secrets or neither; each holds tls.crt, tls.key and ca.crt.
tls:
  api:
    # For client authentication, with the common name api.space.internal.
    existingSecret: ""
  node:
    # For server authentication, with the DNS name node.space.internal.
    existingSecret: ""

api:
  replicas: 2
  # Requests a second for each tenant, unless its Tenant says otherwise. 0 is no limit.
  rateLimit: 0
  # CIDRs whose X-Forwarded-For the audit log believes.
  trustedProxies: []
  service:
    type: ClusterIP
    port: 80
    # For the types NodePort and LoadBalancer. 0 lets Kubernetes choose.
    nodePort: 0
    annotations: {}
  disruptionBudget:
    enabled: true
    maxUnavailable: 1
  logLevel: info
  extraEnv: []
  resources:
    requests: { cpu: 100m, memory: 192Mi }
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  # If empty, replicas prefer different nodes.
  affinity: {}

controller:
  # One leads, and the others stand by.
  replicas: 2
  # How many times a node's capacity its sandboxes may add up to.
  overcommit: { cpu: 64, memory: 3, disk: 8 }
  # How long a node may be silent before its sandboxes fail.
  nodeLostSeconds: 40
  disruptionBudget:
    enabled: true
    maxUnavailable: 1
  logLevel: info
  extraEnv: []
  resources:
    requests: { cpu: 100m, memory: 192Mi }
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  # If empty, replicas prefer different nodes.
  affinity: {}

# Replacing a node's pod ends that node's sandboxes.
node:
  # Warm VMs of the `base` template on each node.
  warmPool: 2
  # Where each machine keeps VM disks and template snapshots.
  hostPath: /var/lib/space
  # Limits for each drive of a Firecracker VM.
  drive: { mibPerSecond: 256, iops: 10000 }
  # OnDelete leaves it to you when each pod is replaced.
  updateStrategy:
    type: RollingUpdate
  logLevel: info
  agent:
    extraEnv: []
    resources:
      requests: { cpu: 100m, memory: 192Mi }
  # A memory limit here also caps the capacity that the node offers to sandboxes.
  supervisor:
    extraEnv: []
    resources:
      requests: { cpu: 100m, memory: 512Mi }
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  affinity: {}

# Holds idempotency keys and rate limits. Losing it loses no sandbox, so the bundled one keeps nothing on disk.
redis:
  # Your own Redis, as redis://HOST:PORT or rediss://HOST:PORT. If empty, one is bundled.
  url: ""
  # A Secret with the key `password`. If empty, the bundled Redis gets a new password, and yours is sent none.
  existingSecret: ""
  # When the bundled Redis is full, it drops the keys that are nearest to expiry.
  maxMemoryMiB: 128
  resources:
    requests: { cpu: 20m, memory: 64Mi }
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

# A bundled S3 server, SeaweedFS. Nothing uses it yet, and its data goes with its pod.
s3:
  enabled: true
  # A Secret with the keys `accessKeyId` and `secretAccessKey`. If empty, the controller makes one.
  existingSecret: ""
  resources:
    requests: { cpu: 20m, memory: 256Mi }
  nodeSelector: {}
  tolerations: []

# Exposes /v1 and /openapi.json, and nothing else.
ingress:
  enabled: false
  className: ""
  # Any host if empty.
  host: ""
  # A TLS Secret for that host. Without one, API keys travel in the clear unless something in front encrypts them.
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may call the API. Anyone if empty.
  apiFrom: []
  # Peers that may read metrics. Any pod of the cluster if empty.
  metricsFrom: []

# Needs the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

uninstall:
  # If false, `helm uninstall` refuses while any sandbox is live.
  endSandboxes: true
  # How long each step of it may take.
  timeoutSeconds: 120
