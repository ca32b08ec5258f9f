import { z } from "zod";
import { CredentialSpec, CredentialStatus } from "./credential.ts";
import { identity, metadata, pageOf, type MergePatch } from "./rest.ts";

// The REST API's view of credentials. A secret comes in as plain text, is stored sealed, and goes out in neither form.

const { hosts, env, headers, secretRef, oauth, disabled } = CredentialSpec.shape;
const { reason, message, conditions, observedGeneration } = CredentialStatus.shape;

/** The fields of the spec that a caller sets and sees. */
export const OpenCredentialSpec = z.strictObject({ hosts, env, headers, secretRef, oauth, disabled });
export type OpenCredentialSpec = z.infer<typeof OpenCredentialSpec>;

const Secret = z
  .string()
  .min(1)
  .max(16_384)
  .regex(
    /^(?! )[ -~]*(?<! )$/,
    "It must fit in a header: use printable ASCII, with no line break and no space at either end",
  )
  .meta({ writeOnly: true });

export const CredentialBody = z.strictObject({
  ...identity,
  ...OpenCredentialSpec.shape,
  value: Secret.optional().describe("The secret itself. It is sealed under the tenant's key, and never returned."),
  clientSecret: Secret.optional().describe("With `oauth`, the client's secret. It is kept as `value` is."),
});
export type CredentialBody = z.infer<typeof CredentialBody>;
export type CredentialPatch = MergePatch<Omit<CredentialBody, "name">>;

export const CredentialReply = z.object({
  ...metadata,
  ...OpenCredentialSpec.shape,
  source: z.string().describe("`value`, `secretRef` or `oauth`."),
  placeholder: z.string().describe("What a guest puts in a header, where the secret is to go."),
  ...{ reason, message, conditions, observedGeneration },
});
export type CredentialReply = z.infer<typeof CredentialReply>;

export const CredentialList = pageOf(CredentialReply);
