import { z } from "zod";
import { matches, withChecks } from "./checks.ts";
import { Condition } from "./conditions.ts";
import { Name, type Kind, type Resource } from "./kind.ts";
import { HostPattern } from "./network.ts";
import { OAuthClient } from "./oauth.ts";

/** On a Secret: the hosts that it may be sent to, separated by commas. Without it, no Credential can use the Secret. */
export const hostsAnnotation = "space.dev/hosts";

const SecretName = withChecks(z.string().max(253), [
  matches(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/, "Give the name of a Secret"),
]);
const SecretKey = withChecks(z.string().max(253), [matches(/^[-._a-zA-Z0-9]+$/, "Use letters, digits, - _ and .")]);
const VariableName = withChecks(z.string().max(255), [
  matches(/^[A-Za-z_][A-Za-z0-9_]*$/, "Start a variable's name with a letter, and use letters, digits and _"),
]);
const HeaderName = withChecks(z.string().max(128), [
  matches(/^[-!#$%&'*+.^_`|~0-9A-Za-z]+$/, "Give a header's name alone, such as Authorization"),
]);
const Sealed = withChecks(z.string().max(128 * 1024), [
  matches(/^v[0-9]+\.[-_A-Za-z0-9]+$/, "Only the REST API can seal a value. Give it there, or use secretRef"),
]);

const Fields = z.strictObject({
  hosts: z.array(HostPattern).min(1).max(32).describe("The only hosts that the secret is ever sent to."),
  env: VariableName.optional().describe("The variable that holds the placeholder in the guest."),
  headers: z
    .array(HeaderName)
    .min(1)
    .max(16)
    .optional()
    .describe("The only headers that may carry it. Any by default."),
  secretRef: z
    .strictObject({ name: SecretName, key: SecretKey })
    .optional()
    .describe("A Secret in the same namespace that holds the value, or with `oauth` the client's secret."),
  sealed: Sealed.optional().describe("The same, as the REST API has sealed it under the tenant's key."),
  oauth: OAuthClient.optional().describe("Makes the secret the access token of a person who signs in."),
  disabled: z.boolean().optional().describe("Takes it away from every sandbox, without deleting it."),
});

export const CredentialSpec = withChecks(Fields, [
  {
    holds: ({ secretRef, sealed, oauth }) => (secretRef ?? sealed ?? oauth) !== undefined,
    rule: "has(self.secretRef) || has(self.sealed) || has(self.oauth)",
    message: "Set secretRef or oauth, or give a value through the REST API",
  },
  {
    holds: ({ secretRef, sealed }) => secretRef === undefined || sealed === undefined,
    rule: "!(has(self.secretRef) && has(self.sealed))",
    message: "Set secretRef or sealed, not both",
  },
]);
export type CredentialSpec = z.infer<typeof CredentialSpec>;

export type CredentialReason =
  | "Available"
  | "Disabled"
  | "SecretNotFound"
  /** The Secret's annotation does not cover every host that it would be sent to. */
  | "SecretNotShared"
  | "SecretForbidden"
  /** The API server has not answered since this controller began to lead. */
  | "SecretUnavailable"
  /** The installation has no Kubernetes. */
  | "SecretsUnsupported"
  | "InvalidValue"
  /** `sealed` was made for another name, other hosts or another key. */
  | "SealBroken"
  | "KeyRevoked"
  | "KeyUnavailable";

export const CredentialStatus = z.object({
  reason: z.string().optional().describe("Why it can or cannot be used, as one CamelCase word."),
  message: z.string().optional(),
  conditions: z.array(Condition).default([]).describe("`Ready`: sandboxes that name it can use it."),
  observedGeneration: z.int().optional().describe("No node uses an earlier generation any longer."),
  sealedSecret: z
    .string()
    .optional()
    .describe("An OAuth client's secret from `secretRef`, sealed for the API, which reads no Secrets."),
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
    { name: "Ready", type: "string", jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
    { name: "Reason", type: "string", jsonPath: ".status.reason" },
    { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
    { name: "Message", type: "string", jsonPath: ".status.message", priority: 1 },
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
