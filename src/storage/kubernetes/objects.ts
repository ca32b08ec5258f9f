import { z } from "zod";
import { ObjectMeta } from "../../resources/kind.ts";
import type { Kubernetes } from "./client.ts";

/** Any kind's object. Not every built-in kind has a `generation`. */
export const RawObject = z.looseObject({
  // `managedFields` is often larger than the rest, and a write that leaves it out leaves it alone.
  metadata: ObjectMeta.partial({ generation: true }).transform((metadata) => {
    delete metadata.managedFields;
    return metadata;
  }),
});
export type RawObject = z.infer<typeof RawObject>;

/** Some of one kind's objects. */
export interface Selection {
  path: string;
  selectors?: { labelSelector?: string | undefined; fieldSelector?: string | undefined };
}

const RawList = z.object({
  metadata: z.object({ resourceVersion: z.string(), continue: z.string().optional() }),
  items: z.array(RawObject),
});

export async function listPage(
  kube: Kubernetes,
  { path, selectors }: Selection,
  { limit, after }: { limit?: number | undefined; after?: string | undefined },
  signal?: AbortSignal,
) {
  const query = { ...selectors, limit, continue: after };
  const { items, metadata } = RawList.parse(await kube.call({ method: "GET", path, query, signal }));
  return { items, next: metadata.continue || undefined, version: metadata.resourceVersion };
}
