import { z } from "zod";

const text = z.string().min(1).max(2048);

const SecretRef = z
  .strictObject({ name: text, key: text.default("key") })
  .describe("An entry of a Secret in the namespace that SPACE is installed in.");

/** Where the key is that wraps a tenant's data key. Exactly one field is set. */
export const KeyRef = z.strictObject({
  installation: z.strictObject({}).optional().describe("The installation's default key."),
  file: z.strictObject({ path: text }).optional().describe("A key file on the server."),
  secret: SecretRef.optional(),
  awsKms: z.strictObject({ keyId: text, region: text.optional() }).optional(),
  vault: z
    .strictObject({
      address: text,
      key: text.describe("The name of a Transit key."),
      mount: text.default("transit"),
      namespace: text.optional(),
      tokenFile: text.optional(),
      tokenSecret: SecretRef.optional(),
    })
    .optional(),
});
export type KeyRef = z.infer<typeof KeyRef>;
