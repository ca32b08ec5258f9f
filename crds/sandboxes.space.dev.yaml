# Generated from src/resources by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sandboxes.space.dev
spec:
  group: space.dev
  scope: Namespaced
  names:
    kind: Sandbox
    plural: sandboxes
    singular: sandbox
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
        - name: Exit
          type: integer
          jsonPath: .status.exitCode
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
          description: One microVM's life.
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
                command:
                  description: Runs at the start. When it ends, the VM is destroyed and status gets the outcome.
                  minItems: 1
                  maxItems: 4096
                  type: array
                  items:
                    type: string
                    maxLength: 131071
                    pattern: ^[^\x00]*$
                captureOutput:
                  default: false
                  description: Also keep the tail of the command's output in status.
                  type: boolean
                ttlSeconds:
                  default: 3600
                  description: Seconds from creation until the sandbox is deleted. 0 is no limit.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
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
                session:
                  description: Set by the controller, on a sandbox that a Session owns.
                  type: object
                  required:
                    - name
                    - uid
                    - run
                    - intervalSeconds
                    - idleSeconds
                  properties:
                    name:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    uid:
                      type: string
                      pattern: ^[a-z0-9-]{1,64}$
                    run:
                      type: integer
                      minimum: 1
                      maximum: 9007199254740991
                      description: The claim on the session's history that this sandbox holds.
                    intervalSeconds:
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    idleSeconds:
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    resumes:
                      description: "Set if it starts from a snapshot: its size, its format unless disk-only, and a node that may have it."
                      type: object
                      required:
                        - size
                      properties:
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
                        format:
                          type: string
                        near:
                          type: string
                    suspend:
                      description: Asks the node to store a last snapshot and end the VM. It tries once for each `requestId`.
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
                staging:
                  description: Set by the controller, on the sandbox that runs its template's set-up steps.
                  type: string
                  pattern: ^[0-9a-f]{32}$
              default:
                template: base
                captureOutput: false
                ttlSeconds: 3600
              x-kubernetes-validations:
                - rule: "has(self.template) ? has(oldSelf.template) && self.template == oldSelf.template : !(has(oldSelf.template))"
                  message: It cannot change. Create a new Sandbox instead
                  fieldPath: .template
                - rule: "has(self.resources) ? has(oldSelf.resources) && self.resources == oldSelf.resources : !(has(oldSelf.resources))"
                  message: It cannot change. Create a new Sandbox instead
                  fieldPath: .resources
                - rule: "has(self.isolation) ? has(oldSelf.isolation) && self.isolation == oldSelf.isolation : !(has(oldSelf.isolation))"
                  message: It cannot change. Create a new Sandbox instead
                  fieldPath: .isolation
                - rule: "has(self.engine) ? has(oldSelf.engine) && self.engine == oldSelf.engine : !(has(oldSelf.engine))"
                  message: It cannot change. Create a new Sandbox instead
                  fieldPath: .engine
                - rule: "has(self.capabilities) ? has(oldSelf.capabilities) && self.capabilities == oldSelf.capabilities : !(has(oldSelf.capabilities))"
                  message: It cannot change. Create a new Sandbox instead
                  fieldPath: .capabilities
                - rule: "has(self.env) ? has(oldSelf.env) && self.env == oldSelf.env : !(has(oldSelf.env))"
                  message: It cannot change. Create a new Sandbox instead
                  fieldPath: .env
                - rule: "has(self.command) ? has(oldSelf.command) && self.command == oldSelf.command : !(has(oldSelf.command))"
                  message: It cannot change. Create a new Sandbox instead
                  fieldPath: .command
                - rule: "has(self.captureOutput) ? has(oldSelf.captureOutput) && self.captureOutput == oldSelf.captureOutput : !(has(oldSelf.captureOutput))"
                  message: It cannot change. Create a new Sandbox instead
                  fieldPath: .captureOutput
                - rule: "has(self.staging) ? has(oldSelf.staging) && self.staging == oldSelf.staging : !(has(oldSelf.staging))"
                  message: It cannot change. Create a new Sandbox instead
                  fieldPath: .staging
                - rule: "has(self.session) && has(self.session.name) ? has(oldSelf.session) && has(oldSelf.session.name) && self.session.name == oldSelf.session.name : !(has(oldSelf.session) && has(oldSelf.session.name))"
                  message: It cannot change. Create a new Sandbox instead
                  fieldPath: .session.name
                - rule: "has(self.session) && has(self.session.uid) ? has(oldSelf.session) && has(oldSelf.session.uid) && self.session.uid == oldSelf.session.uid : !(has(oldSelf.session) && has(oldSelf.session.uid))"
                  message: It cannot change. Create a new Sandbox instead
                  fieldPath: .session.uid
                - rule: "has(self.session) && has(self.session.run) ? has(oldSelf.session) && has(oldSelf.session.run) && self.session.run == oldSelf.session.run : !(has(oldSelf.session) && has(oldSelf.session.run))"
                  message: It cannot change. Create a new Sandbox instead
                  fieldPath: .session.run
                - rule: "has(self.session) && has(self.session.resumes) ? has(oldSelf.session) && has(oldSelf.session.resumes) && self.session.resumes == oldSelf.session.resumes : !(has(oldSelf.session) && has(oldSelf.session.resumes))"
                  message: It cannot change. Create a new Sandbox instead
                  fieldPath: .session.resumes
            status:
              type: object
              properties:
                phase:
                  default: Pending
                  type: string
                  enum:
                    - Pending
                    - Starting
                    - Running
                    - Succeeded
                    - Failed
                reason:
                  description: Why the sandbox is in this phase, as one CamelCase word.
                  type: string
                message:
                  type: string
                conditions:
                  default: []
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
                  description: What the VM is given, after defaults and rounding.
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
                exitCode:
                  description: Of `command`. 128 plus the signal's number if a signal ended it.
                  type: integer
                  minimum: -9007199254740991
                  maximum: 9007199254740991
                output:
                  description: The last 8 KiB that `command` wrote, if `captureOutput` is set.
                  type: string
                suspendFailure:
                  description: Why it is still running after `session.suspend`.
                  type: object
                  required:
                    - requestId
                    - code
                    - message
                  properties:
                    requestId:
                      type: string
                    code:
                      type: string
                    message:
                      type: string
                snapshotFailure:
                  description: Set while its session's rolling snapshots fail.
                  type: object
                  required:
                    - since
                    - code
                    - message
                  properties:
                    since:
                      type: string
                    code:
                      type: string
                    message:
                      type: string
              default:
                phase: Pending
                conditions: []
