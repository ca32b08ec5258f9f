# Generated from src/resources by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sessions.space.dev
spec:
  group: space.dev
  scope: Namespaced
  names:
    kind: Session
    plural: sessions
    singular: session
    categories:
      - space
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Reason
          type: string
          jsonPath: .status.reason
        - name: Isolation
          type: string
          jsonPath: .status.placement.isolation
        - name: Node
          type: string
          jsonPath: .status.placement.node
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Template
          type: string
          jsonPath: .spec.template
          priority: 1
        - name: Engine
          type: string
          jsonPath: .status.placement.engine
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.message
          priority: 1
      schema:
        openAPIV3Schema:
          description: "Lasting work: at most one Sandbox at a time, and a history of snapshots."
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
              properties:
                name:
                  type: string
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
            spec:
              type: object
              properties:
                template:
                  default: base
                  description: The SandboxTemplate to start from. `base` is built in.
                  type: string
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                resources:
                  description: Unset fields come from the template, or else are 1 CPU, 512Mi and 2Gi.
                  type: object
                  properties:
                    cpu:
                      description: Virtual CPUs, rounded up to a whole number.
                      x-kubernetes-int-or-string: true
                      minimum: 1
                      maximum: 9007199254740991
                      maxLength: 24
                      pattern: ^(([1-9][0-9]{0,14}(\.[0-9]{1,3})?|0\.[0-9]{0,2}[1-9]0{0,2})m?)$
                    memory:
                      description: "Guest memory, rounded up to the next step: 256Mi, 512Mi, 768Mi, 1Gi, 1.5Gi, 2Gi..."
                      x-kubernetes-int-or-string: true
                      minimum: 10000000
                      maximum: 9007199254740991
                      maxLength: 24
                      pattern: ^(([1-9][0-9]{0,14}(\.[0-9]{1,3})?|0\.[0-9]{0,2}[1-9]0{0,2})(k|M|G|T|Ki|Mi|Gi|Ti)|[1-9][0-9]{7,14})$
                    disk:
                      description: Writable disk, rounded up to a power of two, from 256Mi.
                      x-kubernetes-int-or-string: true
                      minimum: 10000000
                      maximum: 9007199254740991
                      maxLength: 24
                      pattern: ^(([1-9][0-9]{0,14}(\.[0-9]{1,3})?|0\.[0-9]{0,2}[1-9]0{0,2})(k|M|G|T|Ki|Mi|Gi|Ti)|[1-9][0-9]{7,14})$
                isolation:
                  description: The least isolation accepted. The installation sets the default.
                  type: string
                  enum:
                    - Hardware
                    - UserKernel
                    - Emulated
                engine:
                  description: Pins one engine.
                  type: string
                  enum:
                    - firecracker
                    - qemu
                    - gvisor
                capabilities:
                  maxItems: 16
                  type: array
                  description: What its engine must be able to do, beyond what the rest of the spec implies.
                  items:
                    type: string
                    enum:
                      - DiskOnlyRestore
                      - AddressEgress
                      - Setuid
                      - LinuxKernel
                env:
                  description: Variables for every command, over the template's.
                  type: object
                  additionalProperties:
                    type: string
                    maxLength: 130815
                    pattern: ^[^\x00]*$
                  x-kubernetes-validations:
                    - rule: self.all(key, size(key) <= 255 && key.matches("^[A-Za-z_][A-Za-z0-9_.-]*$"))
                      message: Each name must match ^[A-Za-z_][A-Za-z0-9_.-]*$ and have at most 255 characters
                network:
                  description: What the guest may reach. Absent, nothing is reachable.
                  type: object
                  properties:
                    allow:
                      description: What no rule allows is denied.
                      maxItems: 256
                      type: array
                      x-kubernetes-validations:
                        - rule: "self.map(rule, has(rule.paths) ? size(rule.paths) : 0).sum() <= 512"
                          message: Use at most 512 paths in all the rules together. A * can stand for many
                      items:
                        type: object
                        x-kubernetes-validations:
                          - rule: has(self.host) != has(self.cidr)
                            message: Set exactly one of host, cidr
                          - rule: "!has(self.cidr) || !(has(self.methods) || has(self.paths) || has(self.protocol) && self.protocol == 'HTTP')"
                            message: A cidr rule passes bytes untouched. Remove methods, paths and protocol, or give a host instead
                          - rule: "!(has(self.protocol) && self.protocol == 'TCP') || !(has(self.methods) || has(self.paths))"
                            message: A TCP rule passes bytes untouched. Remove methods and paths, or remove protocol
                        properties:
                          host:
                            description: A name, `*.` and a name, or `*` for the public internet.
                            type: string
                            minLength: 1
                            maxLength: 253
                            x-kubernetes-validations:
                              - rule: '!self.matches(r"(^|\.)([0-9]+|0[xX][0-9a-fA-F]*)\.?(:[0-9]+|\/[0-9]+)?$|^\[|^[0-9a-fA-F]*:[0-9a-fA-F]*:")'
                                message: "Give an address as cidr, not as host, as in cidr: 203.0.113.7/32"
                              - rule: '!self.matches(r"[/:]")'
                                message: Give only the name, as in api.example.com, with no scheme. Put a port in ports and a path in paths
                              - rule: self.matches(r"^\*$|^(\*\.)?[^*]*$")
                                message: Use * only as the whole first label, as in *.example.com
                              - rule: self.matches(r"^\*$|^(\*\.)?([\p{L}\p{M}\p{N}_-]+\.)*[\p{L}\p{M}\p{N}_-]+\.?$")
                                message: "Give a name such as api.example.com: labels of letters, digits, - and _, joined by dots"
                              - rule: '!self.matches(r"[^.]{64}")'
                                message: Use at most 63 characters between dots
                          cidr:
                            description: Matches connections to literal addresses. Bytes pass untouched.
                            type: string
                            maxLength: 43
                            x-kubernetes-validations:
                              - rule: self.matches(r"^(((25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])\.){3}(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])\/(3[0-2]|[12]?[0-9])|::[fF]{4}:((25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])\.){3}(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])\/(9[6-9]|1[01][0-9]|12[0-8])|(([0-9a-fA-F]{1,4}:){7}[0-9a-fA-F]{1,4}|([0-9a-fA-F]{1,4}(:[0-9a-fA-F]{1,4})*)?::([0-9a-fA-F]{1,4}(:[0-9a-fA-F]{1,4})*)?)\/(12[0-8]|1[01][0-9]|[1-9]?[0-9]))$")
                                message: Give an address and a prefix length, as in 203.0.113.0/24 or 2001:db8::/32. For one address use /32 or /128
                              - rule: self.matches(r"^([^:]+:){7}[^:]+$|^:*([^:]+:+){0,6}[^:]*(::\/[0-9]+)?$")
                                message: "Use at most seven groups beside ::"
                          ports:
                            description: 80 and 443 by default. `*` is every port.
                            minItems: 1
                            maxItems: 64
                            type: array
                            items:
                              x-kubernetes-int-or-string: true
                              minimum: 1
                              maximum: 65535
                              pattern: ^\*$
                          protocol:
                            description: HTTP, with or without TLS, is inspected, and is the default for names. TCP passes untouched.
                            type: string
                            enum:
                              - HTTP
                              - TCP
                          methods:
                            description: Any by default.
                            minItems: 1
                            maxItems: 16
                            type: array
                            items:
                              type: string
                              maxLength: 32
                              x-kubernetes-validations:
                                - rule: self.matches(r"^[A-Z][A-Z_-]*$")
                                  message: Give a method in capitals, such as GET
                          paths:
                            description: Any by default. `*` stands for any characters.
                            minItems: 1
                            maxItems: 64
                            type: array
                            items:
                              type: string
                              maxLength: 256
                              x-kubernetes-validations:
                                - rule: self.matches(r"^\/")
                                  message: Start a path with /, as in /v1/*
                                - rule: '!self.matches(r"[?#]")'
                                  message: Leave out the query and the fragment. Only the path is matched
                                - rule: '!self.matches(r"[\x00- \\]")'
                                  message: Percent-encode spaces, backslashes and control characters
                                - rule: '!self.matches(r"\/\.\.?(\/|$)")'
                                  message: Leave out . and .. segments. A request's are resolved before it is matched
                credentials:
                  description: The Credentials that its requests may use. They open no host.
                  maxItems: 32
                  type: array
                  items:
                    type: string
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                ttlSeconds:
                  default: 0
                  description: Seconds from creation until `onExpiry` happens. 0 is no limit.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                onExpiry:
                  default: Pause
                  type: string
                  enum:
                    - Pause
                    - Delete
                state:
                  default: Running
                  description: Paused stores a snapshot and frees the VM.
                  type: string
                  enum:
                    - Running
                    - Paused
                idleSeconds:
                  default: 900
                  description: After this long with no call it sleeps, and a call wakes it. 0 is never.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                snapshots:
                  default: {}
                  type: object
                  properties:
                    intervalSeconds:
                      default: 60
                      description: Between rolling snapshots. 0 turns them off.
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    retentionSeconds:
                      default: 604800
                      description: How long a snapshot without a label is kept.
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                from:
                  description: "Makes it a fork of another session: of a point in its history, or else of its state now."
                  type: object
                  required:
                    - session
                  properties:
                    session:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    snapshot:
                      description: The id of a snapshot.
                      type: string
                      pattern: ^[a-z0-9-]{1,40}$
                    at:
                      description: The newest snapshot at or before this time.
                      type: string
                      format: date-time
                      pattern: ^[0-9-]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    diskOnly:
                      description: Boot afresh on the snapshot's disk, without its memory and processes. gVisor cannot do that.
                      type: boolean
                    shareSignIns:
                      description: Lets the fork use the accounts that its source has signed in to.
                      type: boolean
                  x-kubernetes-validations:
                    - rule: "!has(self.snapshot) || !has(self.at)"
                      message: Give snapshot or at, not both
                restore:
                  description: Rewinds it, once for each `requestId`. With `diskOnly` and no point, it is the newest snapshot.
                  type: object
                  required:
                    - requestId
                  properties:
                    snapshot:
                      description: The id of a snapshot.
                      type: string
                      pattern: ^[a-z0-9-]{1,40}$
                    at:
                      description: The newest snapshot at or before this time.
                      type: string
                      format: date-time
                      pattern: ^[0-9-]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    diskOnly:
                      description: Boot afresh on the snapshot's disk, without its memory and processes. gVisor cannot do that.
                      type: boolean
                    requestId:
                      type: string
                      minLength: 1
                      maxLength: 64
                  x-kubernetes-validations:
                    - rule: "!has(self.snapshot) || !has(self.at)"
                      message: Give snapshot or at, not both
              default:
                template: base
                ttlSeconds: 0
                onExpiry: Pause
                state: Running
                idleSeconds: 900
                snapshots:
                  intervalSeconds: 60
                  retentionSeconds: 604800
              x-kubernetes-validations:
                - rule: "has(self.template) ? has(oldSelf.template) && self.template == oldSelf.template : !(has(oldSelf.template))"
                  message: It cannot change. Create a new Session instead
                  fieldPath: .template
                - rule: "has(self.resources) ? has(oldSelf.resources) && self.resources == oldSelf.resources : !(has(oldSelf.resources))"
                  message: It cannot change. Create a new Session instead
                  fieldPath: .resources
                - rule: "has(self.isolation) ? has(oldSelf.isolation) && self.isolation == oldSelf.isolation : !(has(oldSelf.isolation))"
                  message: It cannot change. Create a new Session instead
                  fieldPath: .isolation
                - rule: "has(self.engine) ? has(oldSelf.engine) && self.engine == oldSelf.engine : !(has(oldSelf.engine))"
                  message: It cannot change. Create a new Session instead
                  fieldPath: .engine
                - rule: "has(self.capabilities) ? has(oldSelf.capabilities) && self.capabilities == oldSelf.capabilities : !(has(oldSelf.capabilities))"
                  message: It cannot change. Create a new Session instead
                  fieldPath: .capabilities
                - rule: "has(self.env) ? has(oldSelf.env) && self.env == oldSelf.env : !(has(oldSelf.env))"
                  message: It cannot change. Create a new Session instead
                  fieldPath: .env
                - rule: "has(self.from) ? has(oldSelf.from) && self.from == oldSelf.from : !(has(oldSelf.from))"
                  message: It cannot change. Create a new Session instead
                  fieldPath: .from
            status:
              type: object
              properties:
                phase:
                  default: Pending
                  type: string
                  enum:
                    - Pending
                    - Running
                    - Idle
                    - Paused
                    - Failed
                reason:
                  description: Why the session is in this phase, as one CamelCase word.
                  type: string
                message:
                  type: string
                conditions:
                  default: []
                  description: "`Ready`: it can run commands. `Durable`: its snapshots are stored. `HistoryKept`: no quota cut it."
                  type: array
                  items:
                    type: object
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      lastTransitionTime:
                        type: string
                        format: date-time
                        pattern: ^[0-9-]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                      observedGeneration:
                        type: integer
                        minimum: -9007199254740991
                        maximum: 9007199254740991
                observedGeneration:
                  type: integer
                  minimum: -9007199254740991
                  maximum: 9007199254740991
                placement:
                  description: Where its VM is, or last was.
                  type: object
                  required:
                    - node
                    - engine
                    - isolation
                  properties:
                    node:
                      type: string
                    engine:
                      type: string
                      enum:
                        - firecracker
                        - qemu
                        - gvisor
                    isolation:
                      type: string
                      enum:
                        - Hardware
                        - UserKernel
                        - Emulated
                size:
                  type: object
                  required:
                    - cpu
                    - memoryMiB
                    - diskMiB
                  properties:
                    cpu:
                      type: integer
                      minimum: -9007199254740991
                      maximum: 9007199254740991
                    memoryMiB:
                      type: integer
                      minimum: -9007199254740991
                      maximum: 9007199254740991
                    diskMiB:
                      type: integer
                      minimum: -9007199254740991
                      maximum: 9007199254740991
                run:
                  description: Rises with each start. Only the latest run can store a snapshot.
                  type: integer
                  minimum: -9007199254740991
                  maximum: 9007199254740991
                sandbox:
                  description: Its Sandbox, while it has one.
                  type: object
                  required:
                    - name
                    - uid
                  properties:
                    name:
                      type: string
                    uid:
                      type: string
                timeline:
                  description: Rises with each rewind and rollback. Output cursors belong to one.
                  type: integer
                  minimum: -9007199254740991
                  maximum: 9007199254740991
                hasHistory:
                  description: It has been suspended, so it never begins again from its template.
                  type: boolean
                runningSince:
                  description: When its present VM became ready.
                  type: string
                suspend:
                  description: Set from when its VM is asked to stop until its node has answered.
                  type: object
                  required:
                    - requestId
                    - cause
                  properties:
                    requestId:
                      type: string
                      maxLength: 64
                    cause:
                      type: string
                      enum:
                        - Pause
                        - Move
                rewinding:
                  description: A rewind that has found its snapshot, and will be finished whatever the spec says next.
                  type: object
                  required:
                    - requestId
                    - snapshot
                    - diskOnly
                  properties:
                    requestId:
                      type: string
                    snapshot:
                      type: string
                      pattern: ^[a-z0-9-]{1,40}$
                    diskOnly:
                      type: boolean
                retry:
                  description: When what failed last is tried again, unless the spec changes first.
                  type: object
                  required:
                    - of
                    - failures
                    - at
                    - generation
                  properties:
                    of:
                      type: string
                      enum:
                        - Start
                        - Restore
                        - Suspend
                    failures:
                      type: integer
                      minimum: -9007199254740991
                      maximum: 9007199254740991
                    at:
                      type: string
                    generation:
                      type: integer
                      minimum: -9007199254740991
                      maximum: 9007199254740991
                forkedFrom:
                  type: object
                  required:
                    - session
                  properties:
                    session:
                      type: string
                    snapshot:
                      description: Absent if that session had never run, so the fork began afresh.
                      type: string
                      pattern: ^[a-z0-9-]{1,40}$
                restored:
                  description: "The outcome of the last rewind: the snapshot that it went back to, or why nothing changed."
                  type: object
                  required:
                    - requestId
                  properties:
                    requestId:
                      type: string
                    snapshot:
                      type: string
                      pattern: ^[a-z0-9-]{1,40}$
                    failure:
                      type: object
                      required:
                        - code
                        - message
                      properties:
                        code:
                          type: string
                        message:
                          type: string
                pauseFailure:
                  description: Why it is still running, though that generation of its spec says Paused.
                  type: object
                  required:
                    - code
                    - message
                    - generation
                  properties:
                    code:
                      type: string
                    message:
                      type: string
                    generation:
                      type: integer
                      minimum: -9007199254740991
                      maximum: 9007199254740991
                rolledBack:
                  description: The last time that it lost its VM, and carried on from a snapshot.
                  type: object
                  required:
                    - reason
                    - lostAt
                    - seconds
                  properties:
                    reason:
                      type: string
                    lostAt:
                      type: string
                    snapshot:
                      description: Absent if it had none yet, and began again from its template.
                      type: string
                      pattern: ^[a-z0-9-]{1,40}$
                    seconds:
                      type: integer
                      minimum: -9007199254740991
                      maximum: 9007199254740991
                      description: How much of its life was lost, at most.
              default:
                phase: Pending
                conditions: []
