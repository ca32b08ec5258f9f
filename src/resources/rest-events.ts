import { z } from "zod";
import { EventDetails } from "./event.ts";
import { ListQuery, pageOf, Problem } from "./rest.ts";

// The REST API's view of events.

const eventTypes: string[] = EventDetails.options.map(({ shape }) => shape.type.value);

/** Each type, and each family such as `egress`. */
export const eventFilters = [...new Set(eventTypes.flatMap((type) => [type.replace(/\..*/, ""), type]))];

/** One shape for every type, with `type` as text, so that an older client can read a newer server. */
export const EventReply = z.object({
  id: z.string().describe("Pass it as `after`, or as `Last-Event-ID`, to read on."),
  type: z.string().describe(`One of ${eventTypes.join(", ")}. Later versions may add types.`),
  at: z.string(),
  message: z.string().describe("The event in one line, for a person."),
  host: z.string().optional(),
  port: z.int().optional(),
  method: z.string().optional(),
  path: z.string().optional().describe("Without its query."),
  inspected: z.boolean().optional().describe("False if the connection's bytes passed untouched."),
  reason: z.string().optional().describe("One CamelCase word."),
  rule: z.record(z.string(), z.unknown()).optional().describe("The rule that would allow what was denied."),
  credential: z.string().optional(),
  url: z.string().optional().describe("Where a person signs in. A `read` key does not get it."),
  phase: z.string().optional().describe("The phase that was entered, or `Deleted`."),
  count: z.int().optional().describe("How many events are missing here."),
});
export type EventReply = z.infer<typeof EventReply>;

export const EventList = pageOf(EventReply);

export const EventId = z.string().regex(/^\d{1,16}$/, "Give the id of an event");

export const EventQuery = ListQuery.omit({ labels: true }).extend({
  after: EventId.optional().describe("The id of the last event read. Without it, the oldest that is still held."),
  type: z
    .string()
    .refine(
      (text) => text.split(",").every((each) => eventFilters.includes(each)),
      `Use any of ${eventFilters.join(", ")}, with commas between them`,
    )
    .optional()
    .describe("Only these types, or families of them: `egress.denied,signin`."),
});

/** The server-sent events of a follower. `end`: the sandbox or the session has been deleted. */
export const EventStreamEvent = z.discriminatedUnion("event", [
  z.object({ event: z.literal("message"), id: z.string(), data: EventReply }),
  z.object({ event: z.literal("end"), data: z.object({}) }),
  z.object({ event: z.literal("error"), data: Problem }),
]);
export type EventStreamEvent = z.infer<typeof EventStreamEvent>;
