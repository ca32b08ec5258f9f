# Generated from src/resources by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sandboxtemplates.space.dev
spec:
  group: space.dev
  scope: Namespaced
  names:
    kind: SandboxTemplate
    plural: sandboxtemplates
    singular: sandboxtemplate
    categories:
      - space
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Build
          type: string
          jsonPath: .status.conditions[?(@.type=="Built")].reason
        - name: Stage
          type: string
          jsonPath: .status.attempt.stage
        - name: Warm
          type: integer
          jsonPath: .spec.warmPool
        - name: Granted
          type: integer
          jsonPath: .status.warmPool
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Image
          type: string
          jsonPath: .spec.image
          priority: 1
        - name: Digest
          type: string
          jsonPath: .status.built.imageDigest
          priority: 1
        - name: Bytes
          type: integer
          jsonPath: .status.built.sizeBytes
          priority: 1
        - name: Built
          type: date
          jsonPath: .status.built.at
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Built")].message
          priority: 1
      schema:
        openAPIV3Schema:
          description: What sandboxes start from, and how many are kept warm.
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
              x-kubernetes-validations:
                - rule: "!(has(self.image) && has(self.archive))"
                  message: Set image or archive, not both
              properties:
                image:
                  description: An image in a registry. The built-in one by default.
                  type: string
                  maxLength: 512
                  x-kubernetes-validations:
                    - rule: self.matches(r"^(([a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?(\.[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?)+(:[0-9]{1,5})?|[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?(:[0-9]{1,5})|localhost)\/)?[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*(\/[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*)*(:\w[\w.-]{0,127})?(@sha256:[0-9a-f]{64})?$")
                      message: Name an image as [REGISTRY/]NAME[:TAG][@sha256:DIGEST], with NAME in lower case
                archive:
                  description: "In place of `image`: an archive that has been uploaded."
                  type: string
                  maxLength: 71
                  x-kubernetes-validations:
                    - rule: self.matches(r"^sha256:[0-9a-f]{64}$")
                      message: "Give sha256: and 64 hexadecimal digits"
                pull:
                  description: How `image` is pulled.
                  type: object
                  properties:
                    secrets:
                      description: Secrets of type kubernetes.io/dockerconfigjson. The first that knows the registry is used.
                      maxItems: 8
                      type: array
                      items:
                        type: string
                        maxLength: 253
                    credential:
                      description: A Credential for the registry's host, whose value is USER:PASSWORD. It comes before `secrets`.
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    insecure:
                      description: Allows plain HTTP, and a certificate that does not verify.
                      type: boolean
                setup:
                  description: Commands that change the image's files, once.
                  type: object
                  required:
                    - steps
                  properties:
                    steps:
                      minItems: 1
                      maxItems: 64
                      type: array
                      description: They run in order, in one sandbox. Its files become the root.
                      items:
                        type: object
                        x-kubernetes-validations:
                          - rule: has(self.run) != has(self.command)
                            message: Set either run or command
                        properties:
                          run:
                            description: A line for the image's shell.
                            type: string
                            minLength: 1
                            maxLength: 131071
                            pattern: ^[^\x00]*$
                          command:
                            description: A program and its arguments, which needs no shell.
                            minItems: 1
                            maxItems: 4096
                            type: array
                            items:
                              type: string
                              maxLength: 131071
                              pattern: ^[^\x00]*$
                          user:
                            description: root by default.
                            type: string
                            maxLength: 65
                            pattern: ^[\w.$-]+(:[\w.$-]+)?$
                          timeoutSeconds:
                            default: 1800
                            type: integer
                            minimum: 1
                            maximum: 86400
                    network:
                      description: What the steps may reach. Absent, nothing is reachable.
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
                      description: The Credentials that their requests may use.
                      maxItems: 32
                      type: array
                      items:
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                start:
                  description: A command that is already running, and ready, in every new sandbox.
                  type: object
                  x-kubernetes-validations:
                    - rule: has(self.run) != has(self.command)
                      message: Set either run or command
                  properties:
                    run:
                      description: A line for the image's shell.
                      type: string
                      minLength: 1
                      maxLength: 131071
                      pattern: ^[^\x00]*$
                    command:
                      description: A program and its arguments, which needs no shell.
                      minItems: 1
                      maxItems: 4096
                      type: array
                      items:
                        type: string
                        maxLength: 131071
                        pattern: ^[^\x00]*$
                    user:
                      description: The template's user by default.
                      type: string
                      maxLength: 65
                      pattern: ^[\w.$-]+(:[\w.$-]+)?$
                    ready:
                      description: Tried until it passes. A command passes by exiting with 0.
                      type: object
                      x-kubernetes-validations:
                        - rule: "[has(self.run), has(self.command), has(self.port)].filter(each, each).size() == 1"
                          message: Set one of run, command and port
                        - rule: "!has(self.path) || has(self.port)"
                          message: Set port, or leave path out
                      properties:
                        run:
                          description: A line for the image's shell.
                          type: string
                          minLength: 1
                          maxLength: 131071
                          pattern: ^[^\x00]*$
                        command:
                          description: A program and its arguments, which needs no shell.
                          minItems: 1
                          maxItems: 4096
                          type: array
                          items:
                            type: string
                            maxLength: 131071
                            pattern: ^[^\x00]*$
                        port:
                          description: Ready once this port takes a connection.
                          type: integer
                          minimum: 1
                          maximum: 65535
                        path:
                          description: "With `port`: ready once a GET of this has a status below 400."
                          type: string
                          maxLength: 2048
                          pattern: ^\/[!-~]*$
                    timeoutSeconds:
                      default: 300
                      description: How long it may take to become ready.
                      type: integer
                      minimum: 1
                      maximum: 86400
                rebuild:
                  description: Any new value builds it again, and so follows a tag that has moved.
                  type: string
                  maxLength: 64
                resources:
                  description: The default size of its sandboxes, and the size of its warm VMs.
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
                env:
                  description: Variables for every command, over the image's.
                  type: object
                  additionalProperties:
                    type: string
                    maxLength: 130815
                    pattern: ^[^\x00]*$
                  x-kubernetes-validations:
                    - rule: self.all(key, size(key) <= 255 && key.matches("^[A-Za-z_][A-Za-z0-9_.-]*$"))
                      message: Each name must match ^[A-Za-z_][A-Za-z0-9_.-]*$ and have at most 255 characters
                user:
                  description: Who commands run as, and who owns new files. The image's user by default.
                  type: string
                  maxLength: 65
                  pattern: ^[\w.$-]+(:[\w.$-]+)?$
                workdir:
                  description: Where commands start and relative paths point. The image's by default, or else the user's home.
                  type: string
                  maxLength: 4095
                  allOf:
                    - pattern: ^[^\x00]*$
                    - pattern: ^\/
                warmPool:
                  default: 0
                  description: How many VMs each node keeps restored and waiting.
                  type: integer
                  minimum: 0
                  maximum: 64
              default:
                warmPool: 0
            status:
              type: object
              properties:
                conditions:
                  default: []
                  description: "`Ready`: sandboxes can start from it. `Built`: `build` is that of today's spec, or Unknown on the way."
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
                build:
                  description: The last good build, which new sandboxes start from.
                  type: object
                  required:
                    - id
                    - user
                    - env
                  properties:
                    id:
                      type: string
                      pattern: ^[0-9a-f]{32}$
                      description: No two templates share one, in any tenant.
                    root:
                      description: Its file system, among its tenant's images. Absent, it is the built-in one.
                      type: string
                      pattern: ^[0-9a-f]{64}$
                    architecture:
                      description: Of `root`, as Kubernetes names it.
                      type: string
                    user:
                      type: string
                    workdir:
                      type: string
                    env:
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 130815
                        pattern: ^[^\x00]*$
                      x-kubernetes-validations:
                        - rule: self.all(key, size(key) <= 255 && key.matches("^[A-Za-z_][A-Za-z0-9_.-]*$"))
                          message: Each name must match ^[A-Za-z_][A-Za-z0-9_.-]*$ and have at most 255 characters
                    start:
                      type: object
                      x-kubernetes-validations:
                        - rule: has(self.run) != has(self.command)
                          message: Set either run or command
                      properties:
                        run:
                          description: A line for the image's shell.
                          type: string
                          minLength: 1
                          maxLength: 131071
                          pattern: ^[^\x00]*$
                        command:
                          description: A program and its arguments, which needs no shell.
                          minItems: 1
                          maxItems: 4096
                          type: array
                          items:
                            type: string
                            maxLength: 131071
                            pattern: ^[^\x00]*$
                        user:
                          description: The template's user by default.
                          type: string
                          maxLength: 65
                          pattern: ^[\w.$-]+(:[\w.$-]+)?$
                        ready:
                          description: Tried until it passes. A command passes by exiting with 0.
                          type: object
                          x-kubernetes-validations:
                            - rule: "[has(self.run), has(self.command), has(self.port)].filter(each, each).size() == 1"
                              message: Set one of run, command and port
                            - rule: "!has(self.path) || has(self.port)"
                              message: Set port, or leave path out
                          properties:
                            run:
                              description: A line for the image's shell.
                              type: string
                              minLength: 1
                              maxLength: 131071
                              pattern: ^[^\x00]*$
                            command:
                              description: A program and its arguments, which needs no shell.
                              minItems: 1
                              maxItems: 4096
                              type: array
                              items:
                                type: string
                                maxLength: 131071
                                pattern: ^[^\x00]*$
                            port:
                              description: Ready once this port takes a connection.
                              type: integer
                              minimum: 1
                              maximum: 65535
                            path:
                              description: "With `port`: ready once a GET of this has a status below 400."
                              type: string
                              maxLength: 2048
                              pattern: ^\/[!-~]*$
                        timeoutSeconds:
                          default: 300
                          description: How long it may take to become ready.
                          type: integer
                          minimum: 1
                          maximum: 86400
                built:
                  description: What `build` was made from, and when.
                  type: object
                  required:
                    - inputs
                    - at
                    - outputs
                  properties:
                    inputs:
                      type: string
                      description: A hash of what it was made from.
                    at:
                      type: string
                      description: When it became ready.
                    imageDigest:
                      description: What `image` or `archive` is pinned to.
                      type: string
                    sizeBytes:
                      description: Of its root.
                      type: integer
                      minimum: -9007199254740991
                      maximum: 9007199254740991
                    outputs:
                      type: object
                      properties:
                        image:
                          description: The image or archive, with its own settings.
                          type: object
                          required:
                            - inputs
                            - root
                            - architecture
                            - sizeBytes
                            - imageDigest
                            - env
                          properties:
                            inputs:
                              type: string
                              description: A hash of what it was made from.
                            root:
                              type: string
                              pattern: ^[0-9a-f]{64}$
                            architecture:
                              type: string
                            sizeBytes:
                              type: integer
                              minimum: -9007199254740991
                              maximum: 9007199254740991
                            imageDigest:
                              type: string
                            user:
                              type: string
                            workdir:
                              type: string
                            env:
                              type: object
                              additionalProperties:
                                type: string
                                maxLength: 130815
                                pattern: ^[^\x00]*$
                              x-kubernetes-validations:
                                - rule: self.all(key, size(key) <= 255 && key.matches("^[A-Za-z_][A-Za-z0-9_.-]*$"))
                                  message: Each name must match ^[A-Za-z_][A-Za-z0-9_.-]*$ and have at most 255 characters
                            start:
                              type: object
                              x-kubernetes-validations:
                                - rule: has(self.run) != has(self.command)
                                  message: Set either run or command
                              properties:
                                run:
                                  description: A line for the image's shell.
                                  type: string
                                  minLength: 1
                                  maxLength: 131071
                                  pattern: ^[^\x00]*$
                                command:
                                  description: A program and its arguments, which needs no shell.
                                  minItems: 1
                                  maxItems: 4096
                                  type: array
                                  items:
                                    type: string
                                    maxLength: 131071
                                    pattern: ^[^\x00]*$
                                user:
                                  description: The template's user by default.
                                  type: string
                                  maxLength: 65
                                  pattern: ^[\w.$-]+(:[\w.$-]+)?$
                                ready:
                                  description: Tried until it passes. A command passes by exiting with 0.
                                  type: object
                                  x-kubernetes-validations:
                                    - rule: "[has(self.run), has(self.command), has(self.port)].filter(each, each).size() == 1"
                                      message: Set one of run, command and port
                                    - rule: "!has(self.path) || has(self.port)"
                                      message: Set port, or leave path out
                                  properties:
                                    run:
                                      description: A line for the image's shell.
                                      type: string
                                      minLength: 1
                                      maxLength: 131071
                                      pattern: ^[^\x00]*$
                                    command:
                                      description: A program and its arguments, which needs no shell.
                                      minItems: 1
                                      maxItems: 4096
                                      type: array
                                      items:
                                        type: string
                                        maxLength: 131071
                                        pattern: ^[^\x00]*$
                                    port:
                                      description: Ready once this port takes a connection.
                                      type: integer
                                      minimum: 1
                                      maximum: 65535
                                    path:
                                      description: "With `port`: ready once a GET of this has a status below 400."
                                      type: string
                                      maxLength: 2048
                                      pattern: ^\/[!-~]*$
                                timeoutSeconds:
                                  default: 300
                                  description: How long it may take to become ready.
                                  type: integer
                                  minimum: 1
                                  maximum: 86400
                        setup:
                          description: Its files after the set-up steps.
                          type: object
                          required:
                            - inputs
                            - root
                            - architecture
                            - sizeBytes
                          properties:
                            inputs:
                              type: string
                              description: A hash of what it was made from.
                            root:
                              type: string
                              pattern: ^[0-9a-f]{64}$
                            architecture:
                              type: string
                            sizeBytes:
                              type: integer
                              minimum: -9007199254740991
                              maximum: 9007199254740991
                attempt:
                  description: "The build of today's spec: under way, failed or done."
                  type: object
                  required:
                    - id
                    - inputs
                    - startedAt
                  properties:
                    id:
                      type: string
                      pattern: ^[0-9a-f]{32}$
                      description: The first line of its log names it.
                    inputs:
                      type: string
                      description: A hash of what it was made from.
                    stage:
                      description: The one that it is in, or failed in.
                      type: string
                      enum:
                        - Importing
                        - SettingUp
                        - Starting
                    node:
                      description: Where its last finished stage ran.
                      type: string
                    startedAt:
                      type: string
                    endedAt:
                      type: string
                    outputs:
                      type: object
                      properties:
                        image:
                          description: The image or archive, with its own settings.
                          type: object
                          required:
                            - inputs
                            - root
                            - architecture
                            - sizeBytes
                            - imageDigest
                            - env
                          properties:
                            inputs:
                              type: string
                              description: A hash of what it was made from.
                            root:
                              type: string
                              pattern: ^[0-9a-f]{64}$
                            architecture:
                              type: string
                            sizeBytes:
                              type: integer
                              minimum: -9007199254740991
                              maximum: 9007199254740991
                            imageDigest:
                              type: string
                            user:
                              type: string
                            workdir:
                              type: string
                            env:
                              type: object
                              additionalProperties:
                                type: string
                                maxLength: 130815
                                pattern: ^[^\x00]*$
                              x-kubernetes-validations:
                                - rule: self.all(key, size(key) <= 255 && key.matches("^[A-Za-z_][A-Za-z0-9_.-]*$"))
                                  message: Each name must match ^[A-Za-z_][A-Za-z0-9_.-]*$ and have at most 255 characters
                            start:
                              type: object
                              x-kubernetes-validations:
                                - rule: has(self.run) != has(self.command)
                                  message: Set either run or command
                              properties:
                                run:
                                  description: A line for the image's shell.
                                  type: string
                                  minLength: 1
                                  maxLength: 131071
                                  pattern: ^[^\x00]*$
                                command:
                                  description: A program and its arguments, which needs no shell.
                                  minItems: 1
                                  maxItems: 4096
                                  type: array
                                  items:
                                    type: string
                                    maxLength: 131071
                                    pattern: ^[^\x00]*$
                                user:
                                  description: The template's user by default.
                                  type: string
                                  maxLength: 65
                                  pattern: ^[\w.$-]+(:[\w.$-]+)?$
                                ready:
                                  description: Tried until it passes. A command passes by exiting with 0.
                                  type: object
                                  x-kubernetes-validations:
                                    - rule: "[has(self.run), has(self.command), has(self.port)].filter(each, each).size() == 1"
                                      message: Set one of run, command and port
                                    - rule: "!has(self.path) || has(self.port)"
                                      message: Set port, or leave path out
                                  properties:
                                    run:
                                      description: A line for the image's shell.
                                      type: string
                                      minLength: 1
                                      maxLength: 131071
                                      pattern: ^[^\x00]*$
                                    command:
                                      description: A program and its arguments, which needs no shell.
                                      minItems: 1
                                      maxItems: 4096
                                      type: array
                                      items:
                                        type: string
                                        maxLength: 131071
                                        pattern: ^[^\x00]*$
                                    port:
                                      description: Ready once this port takes a connection.
                                      type: integer
                                      minimum: 1
                                      maximum: 65535
                                    path:
                                      description: "With `port`: ready once a GET of this has a status below 400."
                                      type: string
                                      maxLength: 2048
                                      pattern: ^\/[!-~]*$
                                timeoutSeconds:
                                  default: 300
                                  description: How long it may take to become ready.
                                  type: integer
                                  minimum: 1
                                  maximum: 86400
                        setup:
                          description: Its files after the set-up steps.
                          type: object
                          required:
                            - inputs
                            - root
                            - architecture
                            - sizeBytes
                          properties:
                            inputs:
                              type: string
                              description: A hash of what it was made from.
                            root:
                              type: string
                              pattern: ^[0-9a-f]{64}$
                            architecture:
                              type: string
                            sizeBytes:
                              type: integer
                              minimum: -9007199254740991
                              maximum: 9007199254740991
                    failure:
                      type: object
                      required:
                        - reason
                        - message
                      properties:
                        reason:
                          type: string
                          enum:
                            - Building
                            - Built
                            - BuildPending
                            - PullSecretUnusable
                            - ImageNotFound
                            - PullDenied
                            - RegistryRefused
                            - RegistryUnreachable
                            - WrongArchitecture
                            - UnsafeLayer
                            - ImageInvalid
                            - ImageTooLarge
                            - SetupFailed
                            - StartFailed
                            - SpecTooLarge
                            - BuildInterrupted
                        message:
                          type: string
                        circumstances:
                          description: A hash of how it pulled, or of the size that it ran in. A change has it tried again.
                          type: string
                        retryAt:
                          description: Set if it is tried again by itself.
                          type: string
                    retries:
                      description: How many attempts in a row before it had a `retryAt`.
                      type: integer
                      minimum: -9007199254740991
                      maximum: 9007199254740991
                staging:
                  description: What the set-up steps of a build that is under way run on.
                  type: object
                  required:
                    - id
                    - user
                    - env
                  properties:
                    id:
                      type: string
                      pattern: ^[0-9a-f]{32}$
                      description: No two templates share one, in any tenant.
                    root:
                      description: Its file system, among its tenant's images. Absent, it is the built-in one.
                      type: string
                      pattern: ^[0-9a-f]{64}$
                    architecture:
                      description: Of `root`, as Kubernetes names it.
                      type: string
                    user:
                      type: string
                    workdir:
                      type: string
                    env:
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 130815
                        pattern: ^[^\x00]*$
                      x-kubernetes-validations:
                        - rule: self.all(key, size(key) <= 255 && key.matches("^[A-Za-z_][A-Za-z0-9_.-]*$"))
                          message: Each name must match ^[A-Za-z_][A-Za-z0-9_.-]*$ and have at most 255 characters
                    start:
                      type: object
                      x-kubernetes-validations:
                        - rule: has(self.run) != has(self.command)
                          message: Set either run or command
                      properties:
                        run:
                          description: A line for the image's shell.
                          type: string
                          minLength: 1
                          maxLength: 131071
                          pattern: ^[^\x00]*$
                        command:
                          description: A program and its arguments, which needs no shell.
                          minItems: 1
                          maxItems: 4096
                          type: array
                          items:
                            type: string
                            maxLength: 131071
                            pattern: ^[^\x00]*$
                        user:
                          description: The template's user by default.
                          type: string
                          maxLength: 65
                          pattern: ^[\w.$-]+(:[\w.$-]+)?$
                        ready:
                          description: Tried until it passes. A command passes by exiting with 0.
                          type: object
                          x-kubernetes-validations:
                            - rule: "[has(self.run), has(self.command), has(self.port)].filter(each, each).size() == 1"
                              message: Set one of run, command and port
                            - rule: "!has(self.path) || has(self.port)"
                              message: Set port, or leave path out
                          properties:
                            run:
                              description: A line for the image's shell.
                              type: string
                              minLength: 1
                              maxLength: 131071
                              pattern: ^[^\x00]*$
                            command:
                              description: A program and its arguments, which needs no shell.
                              minItems: 1
                              maxItems: 4096
                              type: array
                              items:
                                type: string
                                maxLength: 131071
                                pattern: ^[^\x00]*$
                            port:
                              description: Ready once this port takes a connection.
                              type: integer
                              minimum: 1
                              maximum: 65535
                            path:
                              description: "With `port`: ready once a GET of this has a status below 400."
                              type: string
                              maxLength: 2048
                              pattern: ^\/[!-~]*$
                        timeoutSeconds:
                          default: 300
                          description: How long it may take to become ready.
                          type: integer
                          minimum: 1
                          maximum: 86400
                warmPool:
                  description: "How many VMs each node keeps warm: what the tenant's quota grants of `spec.warmPool`."
                  type: integer
                  minimum: -9007199254740991
                  maximum: 9007199254740991
              default:
                conditions: []
