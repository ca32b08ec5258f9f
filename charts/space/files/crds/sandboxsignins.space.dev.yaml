# Generated from src/resources by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sandboxsignins.space.dev
spec:
  group: space.dev
  scope: Namespaced
  names:
    kind: SandboxSignIn
    plural: sandboxsignins
    singular: sandboxsignin
    categories:
      - space
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Credential
          type: string
          jsonPath: .spec.credential.name
        - name: Holder
          type: string
          jsonPath: .spec.holders[0].name
        - name: Expires
          type: string
          jsonPath: .spec.tokens.expiresAt
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.message
          priority: 1
      schema:
        openAPIV3Schema:
          description: The sealed tokens of a person who has signed in for a session or a sandbox.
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
              properties:
                name:
                  type: string
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
            spec:
              type: object
              required:
                - credential
                - holders
                - tokens
              properties:
                credential:
                  type: object
                  required:
                    - name
                    - uid
                    - fingerprint
                  properties:
                    name:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    uid:
                      type: string
                      maxLength: 64
                    fingerprint:
                      type: string
                      maxLength: 64
                      description: Of its hosts and its OAuth client, as they were at the sign-in.
                holders:
                  maxItems: 4096
                  type: array
                  description: The one that signed in, and the forks that share it.
                  items:
                    type: object
                    required:
                      - kind
                      - name
                      - uid
                    properties:
                      kind:
                        type: string
                        enum:
                          - Session
                          - Sandbox
                      name:
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      uid:
                        type: string
                        maxLength: 64
                leavers:
                  description: The uids of holders that have signed out, for as long as their nodes may still have the token.
                  type: array
                  items:
                    type: string
                    maxLength: 64
                tokens:
                  type: object
                  required:
                    - sealed
                    - renewable
                    - issuedAt
                  properties:
                    sealed:
                      type: string
                    renewable:
                      type: boolean
                      description: There is a refresh token.
                    issuedAt:
                      type: string
                      format: date-time
                      pattern: ^[0-9-]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    expiresAt:
                      description: Of the access token. Absent if it never expires.
                      type: string
                      format: date-time
                      pattern: ^[0-9-]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                claim:
                  description: The controller that is spending the refresh token. No other does so before `until`.
                  type: object
                  required:
                    - by
                    - until
                  properties:
                    by:
                      type: string
                      maxLength: 64
                    until:
                      type: string
                      format: date-time
                      pattern: ^[0-9-]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
              x-kubernetes-validations:
                - rule: "has(self.credential) ? has(oldSelf.credential) && self.credential == oldSelf.credential : !(has(oldSelf.credential))"
                  message: It cannot change. Create a new SandboxSignIn instead
                  fieldPath: .credential
            status:
              type: object
              properties:
                delivered:
                  default: false
                  description: Its holder's node has had the first token, or none needed it.
                  type: boolean
                message:
                  description: Why it cannot be used or refreshed at present.
                  type: string
              default:
                delivered: false
