import { z } from "zod";

const portRemedy = "Give a port, from 1 to 65535";

/** A port as it is written in a path or on a command line. */
export const PortText = z
  .string()
  .regex(/^[1-9]\d{0,4}$/, portRemedy)
  .transform(Number)
  .pipe(z.number().max(65_535, portRemedy));

/** Becomes the `Authorization` of a forwarded request, whose own holds the API key. */
export const guestAuthorizationHeader = "space-guest-authorization";

/** Only a reply that a guest's server wrote has it, which tells that server's errors from the API's. */
export const forwardedHeader = "space-forwarded";

export const PreviewBody = z.strictObject({
  ttlSeconds: z
    .int()
    .min(1)
    .max(7 * 86_400)
    .default(3600)
    .describe("How long the URL works. It cannot be withdrawn sooner, short of deleting what it leads to."),
});
export type PreviewBody = z.input<typeof PreviewBody>;

export const PreviewReply = z.object({
  url: z.string().describe("Whoever has it can reach the port. It ends with a slash, and a path may follow."),
  expiresAt: z.string(),
});
export type PreviewReply = z.infer<typeof PreviewReply>;
