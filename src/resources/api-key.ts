import { z } from "zod";
import { Name, type Kind, type Resource } from "./kind.ts";

/** Weakest first. Each scope can do all that those before it can. */
export const Scope = z.enum(["read", "write", "admin", "operator"]);
export type Scope = z.infer<typeof Scope>;

export const ApiKeySpec = z.strictObject({
  tenant: Name.describe("The namespace that the key acts in."),
  scope: Scope,
  sha256: z
    .string()
    .regex(/^[0-9a-f]{64}$/)
    .describe("The key's hash, in hex. The key itself is never stored."),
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
    { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
  ],
};
