import { z } from "zod";

export const OAuthClient = z.strictObject({
  provider: z.enum(["google", "github"]).optional().describe("A preset, in place of `issuer` or the two URLs."),
  issuer: z.string().optional().describe("An OpenID Connect issuer, whose endpoints are discovered."),
  authorizationUrl: z.string().optional(),
  tokenUrl: z.string().optional(),
  clientId: z.string().min(1).max(1024),
  scopes: z.array(z.string().max(256)).max(64).optional(),
});
export type OAuthClient = z.infer<typeof OAuthClient>;
