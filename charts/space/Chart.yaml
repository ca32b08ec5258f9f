apiVersion: v2
name: space
description: MicroVM sandboxes for AI agents
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [sandbox, microvm, firecracker, agents]
annotations:
  artifacthub.io/license: Apache-2.0
