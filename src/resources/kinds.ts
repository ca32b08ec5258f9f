import { apiKeyKind } from "./api-key.ts";
import { credentialKind } from "./credential.ts";
import type { Kind } from "./kind.ts";
import { nodeKind } from "./node.ts";
import { sandboxKind } from "./sandbox.ts";
import { sessionKind } from "./session.ts";
import { signInKind } from "./sign-in.ts";
import { templateKind } from "./template.ts";
import { tenantKind } from "./tenant.ts";

export const kinds: readonly Kind[] = [
  sandboxKind,
  sessionKind,
  templateKind,
  tenantKind,
  nodeKind,
  apiKeyKind,
  credentialKind,
  signInKind,
];
