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
    // A guest chooses what goes in it, and must not be able to spoil the record of its denial.
    rule: NetworkRule.optional().catch(undefined).describe("The rule that would allow it, if any could."),
  }),
  z.object({ type: z.literal("egress.failed"), ...common, ...flow, reason: z.string() }),
  z.object({ type: z.literal("credential.used"), ...common, ...flow, credential: z.string() }),
  z.object({ type: z.literal("credential.refused"), ...common, ...flow, credential: z.string() }),
  z.object({ type: z.literal("signin.required"), ...common, ...flow, credential: z.string(), url: z.string() }),
]);
export type GatewayEvent = z.infer<typeof GatewayEvent>;

const Dropped = z.object({
  type: z.literal("dropped"),
  ...common,
  count: z.int().describe("How many events are missing here."),
});

/** All that a node is believed about. */
export const NodeEvent = z.discriminatedUnion("type", [...GatewayEvent.options, Dropped]);
export type NodeEvent = z.infer<typeof NodeEvent>;

export const EventDetails = z.discriminatedUnion("type", [
  ...NodeEvent.options,
  z.object({ type: z.literal("signin.completed"), ...common, credential: z.string() }),
  z.object({ type: z.literal("lifecycle"), ...common, phase: z.string(), reason: z.string() }),
]);
export type EventDetails = z.infer<typeof EventDetails>;

/** The `phase` of an object's last event. */
export const deletedPhase = "Deleted";

export function dropped(count: number, at: string): z.infer<typeof Dropped> {
  return { type: "dropped", at, message: `${count === 1 ? "1 event was" : `${count} events were`} not kept.`, count };
}

const longestField = 256;
const longestMessage = 768;

/** The event with what a guest chose cut short, so that a bound on the number of events is one on their size too. */
export function abridged(event: NodeEvent): NodeEvent {
  if (event.type === "dropped") return event;
  const short = { ...event, host: cut(event.host, longestField) };
  // The URL of a sign-in is no use unless it is whole, and the message may hold it.
  short.message = cut(event.message, longestMessage + ("url" in event ? event.url.length : 0));
  short.method &&= cut(short.method, 32);
  short.path &&= cut(short.path, longestField);
  if ("rule" in short && short.rule && JSON.stringify(short.rule).length > 2 * longestField) delete short.rule;
  return short;
}

function cut(text: string, longest: number): string {
  return text.length > longest ? `${text.slice(0, longest - 1)}…` : text;
}
