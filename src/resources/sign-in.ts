import { z } from "zod";
import { Name, type Kind, type Resource } from "./kind.ts";

/** Whom a sign-in belongs to: a session, or a sandbox that has none. */
export const Holder = z.strictObject({ kind: z.enum(["Session", "Sandbox"]), name: Name, uid: z.string().max(64) });
export type Holder = z.infer<typeof Holder>;

export const mostHolders = 4096;

export const SignInSpec = z.strictObject({
  credential: z.strictObject({
    name: Name,
    uid: z.string().max(64),
    fingerprint: z.string().max(64).describe("Of its hosts and its OAuth client, as they were at the sign-in."),
  }),
  holders: z.array(Holder).max(mostHolders).describe("The one that signed in, and the forks that share it."),
  leavers: z
    .array(Holder.shape.uid)
    .optional()
    .describe("The uids of holders that have signed out, for as long as their nodes may still have the token."),
  tokens: z.strictObject({
    sealed: z.string(),
    renewable: z.boolean().describe("There is a refresh token."),
    issuedAt: z.iso.datetime(),
    expiresAt: z.iso.datetime().optional().describe("Of the access token. Absent if it never expires."),
  }),
  claim: z
    .strictObject({ by: z.string().max(64), until: z.iso.datetime() })
    .optional()
    .describe("The controller that is spending the refresh token. No other does so before `until`."),
});
export type SignInSpec = z.infer<typeof SignInSpec>;

export const SignInStatus = z.object({
  delivered: z.boolean().default(false).describe("Its holder's node has had the first token, or none needed it."),
  message: z.string().optional().describe("Why it cannot be used or refreshed at present."),
});
export type SignInStatus = z.infer<typeof SignInStatus>;

export type SignIn = Resource<SignInSpec, SignInStatus>;

/** Only the API and the controller write these. The right to write one is the right to use its account. */
export const signInKind: Kind<SignInSpec, SignInStatus> = {
  kind: "SandboxSignIn",
  plural: "sandboxsignins",
  scope: "Namespaced",
  description: "The sealed tokens of a person who has signed in for a session or a sandbox.",
  spec: SignInSpec,
  status: SignInStatus,
  immutable: ["credential"],
  columns: [
    { name: "Credential", type: "string", jsonPath: ".spec.credential.name" },
    { name: "Holder", type: "string", jsonPath: ".spec.holders[0].name" },
    { name: "Expires", type: "string", jsonPath: ".spec.tokens.expiresAt" },
    { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
    { name: "Message", type: "string", jsonPath: ".status.message", priority: 1 },
  ],
};

/** What REST says of one OAuth credential of a session or a sandbox. */
export const SignInReply = z.object({
  credential: z.string(),
  state: z.enum(["Pending", "Connected"]),
  url: z.string().optional().describe("Where a person signs in. Only while pending, and not for a `read` key."),
  redirectUri: z.string().optional().describe("The callback to register with the provider."),
  signedInAt: z.string().optional(),
  sharedWith: z.array(z.string()).optional().describe("The other sessions that hold the same tokens."),
  message: z.string().optional().describe("Why it cannot be used or refreshed at present."),
});
export type SignInReply = z.infer<typeof SignInReply>;

export const SignInList = z.object({ items: z.array(SignInReply), next: z.null() });
