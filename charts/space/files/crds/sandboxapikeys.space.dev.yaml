# Generated from src/resources by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sandboxapikeys.space.dev
spec:
  group: space.dev
  scope: Cluster
  names:
    kind: SandboxApiKey
    plural: sandboxapikeys
    singular: sandboxapikey
    categories:
      - space
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Tenant
          type: string
          jsonPath: .spec.tenant
        - name: Scope
          type: string
          jsonPath: .spec.scope
        - name: Expires
          type: string
          jsonPath: .spec.expiresAt
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: The hash of a key to the REST API.
          type: object
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              required:
                - tenant
                - scope
                - sha256
              properties:
                tenant:
                  type: string
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  description: The namespace that the key acts in.
                scope:
                  type: string
                  enum:
                    - read
                    - write
                    - admin
                    - operator
                sha256:
                  type: string
                  pattern: ^[0-9a-f]{64}$
                  description: The key's hash, in hex. The key itself is never stored.
                expiresAt:
                  description: When the key stops working. By default, never.
                  type: string
                  format: date-time
                  pattern: ^[0-9-]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
              x-kubernetes-validations:
                - rule: "has(self.tenant) ? has(oldSelf.tenant) && self.tenant == oldSelf.tenant : !(has(oldSelf.tenant))"
                  message: It cannot change. Create a new SandboxApiKey instead
                  fieldPath: .tenant
                - rule: "has(self.scope) ? has(oldSelf.scope) && self.scope == oldSelf.scope : !(has(oldSelf.scope))"
                  message: It cannot change. Create a new SandboxApiKey instead
                  fieldPath: .scope
                - rule: "has(self.sha256) ? has(oldSelf.sha256) && self.sha256 == oldSelf.sha256 : !(has(oldSelf.sha256))"
                  message: It cannot change. Create a new SandboxApiKey instead
                  fieldPath: .sha256
            status:
              type: object
              properties: {}
              default: {}
