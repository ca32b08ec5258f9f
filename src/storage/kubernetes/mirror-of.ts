import type { z } from "zod";
import { Mirror } from "../store/mirror.ts";
import type { Kubernetes } from "./client.ts";
import type { RawObject, Selection } from "./objects.ts";
import { Watch } from "./watch.ts";

/** A mirror of objects of a built-in kind. It keeps what `schema` takes of each, and leaves out those that it refuses. */
export function mirrorOf<R extends Pick<RawObject, "metadata">>(
  kube: Kubernetes,
  selection: Selection,
  schema: z.ZodType<R>,
  signal: AbortSignal,
): Promise<Mirror<R>> {
  const feed = { ...selection, read: (raw: RawObject) => schema.safeParse(raw).data };
  return Mirror.of(new Watch(kube, feed, signal).changes(), signal);
}
