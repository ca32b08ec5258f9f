import { z } from "zod";

const text = z.string().min(1).max(2048);
const absolutePath = text.regex(/^\//, "Give an absolute path");
const word = z.string().max(253);

/** JSON Schema cannot carry a refinement to the CRD, so the same rule is given in CEL. */
function exactlyOneOf<Shape extends z.ZodRawShape>(shape: Shape, fields = Object.keys(shape)) {
  const message = `Set exactly one of ${fields.join(", ")}`;
  const rule = `[${fields.map((field) => `has(self.${field})`).join(", ")}].exists_one(isSet, isSet)`;
  const isSet = ([field, value]: [string, unknown]) => fields.includes(field) && value !== undefined;
  return z
    .strictObject(shape)
    .refine((given) => Object.entries(given).filter(isSet).length === 1, message)
    .meta({ "x-kubernetes-validations": [{ rule, message }] });
}

const SecretRef = z
  .strictObject({
    name: word.regex(/^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/, "Give the name of a Secret"),
    key: word.min(1).default("key"),
  })
  .describe("An entry of a Secret in the namespace that SPACE is installed in.");
export type SecretRef = z.infer<typeof SecretRef>;

const AwsKmsRef = z.strictObject({
  keyId: text.describe("The id, ARN or alias of a symmetric key."),
  region: word.regex(/^[a-z0-9-]+$/, "Give a region such as eu-west-1").optional(),
});
export type AwsKmsRef = z.infer<typeof AwsKmsRef>;

const vaultPath = word.regex(/^\w[\w.-]*(\/\w[\w.-]*)*$/, "Give names of letters, digits, _, . and -, joined by /");

const VaultRef = exactlyOneOf(
  {
    address: text.regex(/^https?:\/\/[^\s/?#@]+(\/[^\s?#]*)?$/, "Give a URL such as https://vault.example.com:8200"),
    key: word.regex(/^\w[\w.-]*$/, "Use letters, digits, _, . and -").describe("The name of a Transit key."),
    mount: vaultPath.default("transit"),
    namespace: vaultPath.optional(),
    tokenFile: absolutePath.optional(),
    tokenSecret: SecretRef.optional(),
  },
  ["tokenFile", "tokenSecret"],
);
export type VaultRef = z.infer<typeof VaultRef>;

const places = {
  file: z.strictObject({ path: absolutePath }).optional().describe("A key file on the server."),
  secret: SecretRef.optional(),
  awsKms: AwsKmsRef.optional(),
  vault: VaultRef.optional(),
};

/** One key, by where it is kept. */
export const KeyPlace = exactlyOneOf(places);
export type KeyPlace = z.infer<typeof KeyPlace>;

/** Where the key is that wraps a tenant's data key. */
export const KeyRef = exactlyOneOf(
  {
    installation: z.strictObject({}).optional().describe("The installation's default key."),
    ...places,
    previous: KeyPlace.optional().describe("A key that this one replaces. It only unwraps."),
  },
  ["installation", ...Object.keys(places)],
);
export type KeyRef = z.infer<typeof KeyRef>;

/** Undefined if it only points to the installation's key. */
export function placeOf({ file, secret, awsKms, vault }: KeyRef = {}): KeyPlace | undefined {
  return (file && { file }) ?? (secret && { secret }) ?? (awsKms && { awsKms }) ?? (vault && { vault });
}

export function placesIn(ref: KeyRef | undefined): KeyPlace[] {
  return [placeOf(ref), ref?.previous].filter((place) => place !== undefined);
}
