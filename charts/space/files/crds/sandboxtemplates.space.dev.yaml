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
        - name: Warm
          type: integer
          jsonPath: .spec.warmPool
        - name: Granted
          type: integer
          jsonPath: .status.warmPool
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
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
              properties:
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
                      pattern: ^([1-9][0-9]{0,14}(\.[0-9]{1,3})?|0\.[0-9]{0,2}[1-9]0{0,2})(m)?$
                    memory:
                      description: "Guest memory, rounded up to the next step: 256Mi, 512Mi, 768Mi, 1Gi, 1.5Gi, 2Gi..."
                      x-kubernetes-int-or-string: true
                      minimum: 1
                      maximum: 9007199254740991
                      maxLength: 24
                      pattern: ^([1-9][0-9]{0,14}(\.[0-9]{1,3})?|0\.[0-9]{0,2}[1-9]0{0,2})(k|M|G|T|Ki|Mi|Gi|Ti)?$
                    disk:
                      description: Writable disk, rounded up to a power of two, from 256Mi.
                      x-kubernetes-int-or-string: true
                      minimum: 1
                      maximum: 9007199254740991
                      maxLength: 24
                      pattern: ^([1-9][0-9]{0,14}(\.[0-9]{1,3})?|0\.[0-9]{0,2}[1-9]0{0,2})(k|M|G|T|Ki|Mi|Gi|Ti)?$
                env:
                  description: Variables for every command.
                  type: object
                  additionalProperties:
                    type: string
                    maxLength: 130815
                    pattern: ^[^\x00]*$
                  x-kubernetes-validations:
                    - rule: self.all(key, size(key) <= 255 && key.matches("^[A-Za-z_][A-Za-z0-9_.-]*$"))
                      message: Each name must match ^[A-Za-z_][A-Za-z0-9_.-]*$ and have at most 255 characters
                user:
                  description: Who commands run as, and who owns new files. `user` by default.
                  type: string
                  maxLength: 65
                  pattern: ^[\w.$-]+(:[\w.$-]+)?$
                workdir:
                  description: Where commands start and relative paths point. The user's home by default.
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
                warmPool:
                  description: "How many VMs each node keeps warm: what the tenant's quota grants of `spec.warmPool`."
                  type: integer
                  minimum: -9007199254740991
                  maximum: 9007199254740991
              default:
                conditions: []
