import { z } from "zod";
import { NetworkRule } from "./network.ts";

const common = { at: z.string(), message: z.string().describe("The event in one line, for a person.") };

const flow = {
  host: z.string(),
  port: z.int(),
  method: z.string().optional(),
  path: z.string().optional().describe("Without its query."),
};

/** What a node's gateway reports of a sandbox. None holds a secret, a header, a query or a body. */
export const GatewayEvent = z.discriminatedUnion("type", [
  z.object({ type: z.literal("egress.allowed"), ...common, ...flow, inspected: z.boolean() }),
  z.object({
    type: z.literal("egress.denied"),
    ...common,
    ...flow,
    reason: z.string().describe("One CamelCase word."),
    rule: NetworkRule.optional().describe("The rule that would allow it, if any could."),
  }),
  z.object({ type: z.literal("egress.failed"), ...common, ...flow, reason: z.string() }),
  z.object({ type: z.literal("credential.used"), ...common, ...flow, credential: z.string() }),
  z.object({ type: z.literal("credential.refused"), ...common, ...flow, credential: z.string() }),
  z.object({ type: z.literal("signin.required"), ...common, ...flow, credential: z.string(), url: z.string() }),
]);
export type GatewayEvent = z.infer<typeof GatewayEvent>;

export const EventDetails = z.discriminatedUnion("type", [
  ...GatewayEvent.options,
  z.object({ type: z.literal("signin.completed"), ...common, credential: z.string() }),
  z.object({ type: z.literal("lifecycle"), ...common, phase: z.string(), reason: z.string() }),
  z.object({ type: z.literal("dropped"), ...common, count: z.int().describe("How many events are missing here.") }),
]);
export type EventDetails = z.infer<typeof EventDetails>;
