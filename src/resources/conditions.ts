import { z } from "zod";

export const Condition = z.object({
  type: z.string(),
  status: z.enum(["True", "False", "Unknown"]),
  reason: z.string(),
  message: z.string(),
  lastTransitionTime: z.iso.datetime({ offset: true }),
  observedGeneration: z.int().optional(),
});
export type Condition = z.infer<typeof Condition>;

/** RFC 3339 in whole seconds, as Kubernetes writes times. */
export function timestamp(epochMs: number): string {
  return new Date(epochMs).toISOString().replace(/\.\d+Z$/, "Z");
}

/** Replaces the condition of the same type. Its transition time moves only when its status does. */
export function withCondition(
  conditions: readonly Condition[],
  next: Omit<Condition, "lastTransitionTime">,
  nowMs: number,
): Condition[] {
  const previous = conditions.find(({ type }) => type === next.type);
  const lastTransitionTime = previous?.status === next.status ? previous.lastTransitionTime : timestamp(nowMs);
  const updated = { ...next, lastTransitionTime };
  return previous ? conditions.map((each) => (each === previous ? updated : each)) : [...conditions, updated];
}
