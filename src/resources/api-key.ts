import { z } from "zod";
import { Name, type Kind, type Resource } from "./kind.ts";

/** Weakest first. Each scope can do all that those before it can. */
export const Scope = z.enum(["read", "write", "admin", "operator"]);
export type Scope = z.infer<typeof Scope>;

export function covers(held: Scope, needed: Scope): boolean {
  return Scope.options.indexOf(held) >= Scope.options.indexOf(needed);
}

export const longestKeyName = 127;

/** The API names a key `TENANT.NAME`. One made in another way may have a plain name. */
export const KeyName = z
  .string()
  .max(longestKeyName)
  .regex(
    /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)?$/,
    "Use NAME or TENANT.NAME, in lower-case letters, digits and inner hyphens",
  );

export const ApiKeySpec = z.strictObject({
  tenant: Name.describe("The namespace that the key acts in."),
  scope: Scope,
  sha256: z
    .string()
    .regex(/^[0-9a-f]{64}$/)
    .describe("The key's hash, in hex. The key itself is never stored."),
  expiresAt: z.iso
    .datetime({ offset: true, error: "Use an RFC 3339 time, such as 2030-01-01T00:00:00Z" })
    .optional()
    .describe("When the key stops working. By default, never."),
});
export type ApiKeySpec = z.infer<typeof ApiKeySpec>;

export const ApiKeyStatus = z.object({});
export type ApiKeyStatus = z.infer<typeof ApiKeyStatus>;

export type ApiKey = Resource<ApiKeySpec, ApiKeyStatus>;

/** Cluster-wide, so that the right to write in one namespace is no right to mint a key. */
export const apiKeyKind: Kind<ApiKeySpec, ApiKeyStatus> = {
  kind: "SandboxApiKey",
  plural: "sandboxapikeys",
  scope: "Cluster",
  description: "The hash of a key to the REST API.",
  spec: ApiKeySpec,
  status: ApiKeyStatus,
  immutable: ["tenant", "scope", "sha256"],
  columns: [
    { name: "Tenant", type: "string", jsonPath: ".spec.tenant" },
    { name: "Scope", type: "string", jsonPath: ".spec.scope" },
    { name: "Expires", type: "string", jsonPath: ".spec.expiresAt" },
    { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
  ],
};

/** Infinity for a key that never expires. */
export function keyExpiresAtMs({ spec }: ApiKey): number {
  return spec.expiresAt === undefined ? Infinity : Date.parse(spec.expiresAt);
}
