# Generated from src/resources by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: credentials.space.dev
spec:
  group: space.dev
  scope: Namespaced
  names:
    kind: Credential
    plural: credentials
    singular: credential
    categories:
      - space
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Hosts
          type: string
          jsonPath: .spec.hosts
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.message
          priority: 1
      schema:
        openAPIV3Schema:
          description: A secret or an OAuth client, bound to hosts.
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
                - hosts
              x-kubernetes-validations:
                - rule: has(self.secretRef) || has(self.sealed) || has(self.oauth)
                  message: Set secretRef or oauth, or give a value through the REST API
                - rule: "!(has(self.secretRef) && has(self.sealed))"
                  message: Set secretRef or sealed, not both
              properties:
                hosts:
                  minItems: 1
                  maxItems: 32
                  type: array
                  description: The only hosts that the secret is ever sent to.
                  items:
                    type: string
                    minLength: 1
                    maxLength: 253
                    x-kubernetes-validations:
                      - rule: '!self.matches(r"^\*$")'
                        message: Name the hosts, as in api.example.com or *.example.com. A bare * would be every host
                      - rule: '!self.matches(r"(^|\.)([0-9]+|0[xX][0-9a-fA-F]*)\.?(:[0-9]+|\/[0-9]+)?$|^\[|^[0-9a-fA-F]*:[0-9a-fA-F]*:")'
                        message: Give a name, not an address
                      - rule: '!self.matches(r"[/:]")'
                        message: Give only the name, as in api.example.com, with no scheme, port or path
                      - rule: self.matches(r"^\*$|^(\*\.)?[^*]*$")
                        message: Use * only as the whole first label, as in *.example.com
                      - rule: self.matches(r"^\*$|^(\*\.)?([\p{L}\p{M}\p{N}_-]+\.)*[\p{L}\p{M}\p{N}_-]+\.?$")
                        message: "Give a name such as api.example.com: labels of letters, digits, - and _, joined by dots"
                      - rule: '!self.matches(r"[^.]{64}")'
                        message: Use at most 63 characters between dots
                env:
                  description: The variable that holds the placeholder in the guest.
                  type: string
                  maxLength: 255
                  x-kubernetes-validations:
                    - rule: self.matches(r"^[A-Za-z_][A-Za-z0-9_]*$")
                      message: Start a variable's name with a letter, and use letters, digits and _
                headers:
                  description: The only headers that may carry it. Any by default.
                  minItems: 1
                  maxItems: 16
                  type: array
                  items:
                    type: string
                    maxLength: 128
                    x-kubernetes-validations:
                      - rule: self.matches(r"^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")
                        message: Give a header's name alone, such as Authorization
                secretRef:
                  description: A Secret in the same namespace that holds the value, or with `oauth` the client's secret.
                  type: object
                  required:
                    - name
                    - key
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      x-kubernetes-validations:
                        - rule: self.matches(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$")
                          message: Give the name of a Secret
                    key:
                      type: string
                      maxLength: 253
                      x-kubernetes-validations:
                        - rule: self.matches(r"^[-._a-zA-Z0-9]+$")
                          message: Use letters, digits, - _ and .
                sealed:
                  description: The same, as the REST API has sealed it under the tenant's key.
                  type: string
                  maxLength: 131072
                  x-kubernetes-validations:
                    - rule: self.matches(r"^v[0-9]+\.[-_A-Za-z0-9]+$")
                      message: Only the REST API can seal a value. Give it there, or use secretRef
                oauth:
                  description: Makes the secret the access token of a person who signs in.
                  type: object
                  required:
                    - clientId
                  x-kubernetes-validations:
                    - rule: has(self.authorizationUrl) == has(self.tokenUrl) && [has(self.provider), has(self.issuer), has(self.tokenUrl)].exists_one(isSet, isSet)
                      message: Set exactly one of provider, issuer, or both authorizationUrl and tokenUrl
                    - rule: '!has(self.parameters) || !["client_id","client_secret","redirect_uri","response_type","response_mode","scope","state","code_challenge","code_challenge_method","request","request_uri"].exists(name, name in self.parameters)'
                      message: parameters cannot set client_id, client_secret, redirect_uri, response_type, response_mode, scope, state, code_challenge, code_challenge_method, request, request_uri
                  properties:
                    provider:
                      description: A preset, in place of `issuer` or the two URLs.
                      type: string
                      enum:
                        - google
                        - github
                    issuer:
                      description: An OpenID Connect issuer, whose endpoints are discovered.
                      type: string
                      maxLength: 2048
                      x-kubernetes-validations:
                        - rule: self.matches(r"^https:\/\/[A-Za-z0-9]([-A-Za-z0-9.]*[A-Za-z0-9])?(:([0-9]{1,4}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?(\/[!$->@-~]*)?$")
                          message: Give an https URL such as https://login.example.com, with no query
                    authorizationUrl:
                      type: string
                      maxLength: 2048
                      x-kubernetes-validations:
                        - rule: self.matches(r"^https:\/\/[A-Za-z0-9]([-A-Za-z0-9.]*[A-Za-z0-9])?(:([0-9]{1,4}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?(\/[!$-~]*)?$")
                          message: Give an https URL such as https://login.example.com/oauth/token
                    tokenUrl:
                      type: string
                      maxLength: 2048
                      x-kubernetes-validations:
                        - rule: self.matches(r"^https:\/\/[A-Za-z0-9]([-A-Za-z0-9.]*[A-Za-z0-9])?(:([0-9]{1,4}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?(\/[!$-~]*)?$")
                          message: Give an https URL such as https://login.example.com/oauth/token
                    clientId:
                      type: string
                      minLength: 1
                      maxLength: 1024
                    clientAuthentication:
                      description: How the client's secret is sent. By default, as the preset or the issuer says, or else Basic.
                      type: string
                      enum:
                        - Basic
                        - Post
                    scopes:
                      maxItems: 64
                      type: array
                      items:
                        type: string
                        maxLength: 256
                        pattern: ^[!-~]+$
                    parameters:
                      description: Added to the authorization request, such as `audience` or `login_hint`.
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 1024
                      x-kubernetes-validations:
                        - rule: self.all(key, size(key) <= 64 && key.matches("^[A-Za-z0-9_.-]+$"))
                          message: Each name must match ^[A-Za-z0-9_.-]+$ and have at most 64 characters
                disabled:
                  description: Takes it away from every sandbox, without deleting it.
                  type: boolean
            status:
              type: object
              properties:
                reason:
                  description: Why it can or cannot be used, as one CamelCase word.
                  type: string
                message:
                  type: string
                conditions:
                  default: []
                  description: "`Ready`: sandboxes that name it can use it."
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
                  description: No node uses an earlier generation any longer.
                  type: integer
                  minimum: -9007199254740991
                  maximum: 9007199254740991
                sealedSecret:
                  description: An OAuth client's secret from `secretRef`, sealed for the API, which reads no Secrets.
                  type: string
              default:
                conditions: []
