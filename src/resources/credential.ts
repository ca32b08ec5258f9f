import { z } from "zod";
import { Condition } from "./conditions.ts";
import { Name, type Kind, type Resource } from "./kind.ts";
import { HostPattern } from "./network.ts";
import { OAuthClient } from "./oauth.ts";

export const CredentialSpec = z.strictObject({
  hosts: z.array(HostPattern).min(1).max(32).describe("The only hosts that the secret is ever sent to."),
  env: z.string().max(255).optional().describe("The variable that holds the placeholder in the guest."),
  headers: z
    .array(z.string())
    .min(1)
    .max(16)
    .optional()
    .describe("The only headers that may carry it. Any by default."),
  secretRef: z
    .strictObject({ name: z.string().max(253), key: z.string().max(253) })
    .optional()
    .describe("A Secret in the same namespace that holds the value, or with `oauth` the client's secret."),
  sealed: z.string().optional().describe("The same, as the REST API has sealed it under the tenant's key."),
  oauth: OAuthClient.optional().describe("Makes the secret the access token of a person who signs in."),
});
export type CredentialSpec = z.infer<typeof CredentialSpec>;

export const CredentialStatus = z.object({
  reason: z.string().optional(),
  message: z.string().optional(),
  conditions: z.array(Condition).default([]),
  observedGeneration: z.int().optional(),
});
export type CredentialStatus = z.infer<typeof CredentialStatus>;

export type Credential = Resource<CredentialSpec, CredentialStatus>;

export const credentialKind: Kind<CredentialSpec, CredentialStatus> = {
  kind: "Credential",
  plural: "credentials",
  scope: "Namespaced",
  description: "A secret or an OAuth client, bound to hosts.",
  spec: CredentialSpec,
  status: CredentialStatus,
  immutable: [],
  columns: [
    { name: "Hosts", type: "string", jsonPath: ".spec.hosts" },
    { name: "Reason", type: "string", jsonPath: ".status.reason" },
    { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
  ],
};

export const CredentialNames = z.array(Name).max(32);

/**
 * What a guest holds in place of the secret. It is no secret itself, and depends on the name alone, so a process keeps
 * a working one through rotation, resume and fork. No placeholder is part of another.
 */
export function placeholderOf(name: string): string {
  return `space_credential_${name}_placeholder`;
}
