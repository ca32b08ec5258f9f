{{- /* All agents share one account, but the token that a kubelet gives to a pod names that pod's node. */ -}}
{{- define "space.node.policy" -}}
name: writes
rules:
  - apiGroups: [space.dev]
    apiVersions: ["*"]
    resources: [sandboxes, sandboxes/status, sandboxnodes, sandboxnodes/status]
    operations: [CREATE, UPDATE]
  - { apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], operations: [CREATE, UPDATE] }
variables:
  - name: node
    expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([''])[0]
validations:
  - message: An agent needs the token of its pod, which names its node.
    expression: variables.node != ''
  - message: An agent may write only its own node's SandboxNode.
    expression: request.resource.resource != 'sandboxnodes' || object.metadata.name == variables.node
  # The controller knows a node's Lease by its holder.
  - message: An agent may write only its own node's Lease.
    expression: >-
      request.resource.resource != 'leases' ||
      (object.metadata.name == 'space-node-' + variables.node &&
      dyn(object).spec.?holderIdentity.orValue('') == variables.node)
  - message: An agent may write only the sandboxes that are placed on its own node, and may not move them.
    expression: >-
      request.resource.resource != 'sandboxes' ||
      [dyn(oldObject), dyn(object)].all(sandbox, sandbox.?status.?placement.?node.orValue('') == variables.node)
  # A node is lent the keys and the credentials that its sandboxes name.
  - message: An agent may not change a sandbox's spec, such as its session, network or credentials.
    expression: request.resource.resource != 'sandboxes' || dyn(object).?spec == dyn(oldObject).?spec
  - message: An agent may not bring back a sandbox that has ended.
    expression: >-
      request.resource.resource != 'sandboxes' ||
      !(dyn(oldObject).?status.?phase.orValue('') in ['Succeeded', 'Failed']) ||
      dyn(object).?status.?phase.orValue('') in ['Succeeded', 'Failed']
{{- end -}}

{{- if .Values.admissionPolicies.enabled -}}
{{ include "space.policy" (list . "node" (include "space.node.policy" . | fromYaml)) }}
{{- end }}
