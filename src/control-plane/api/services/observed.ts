import type { Resource } from "../../../resources/kind.ts";
import type { Collection } from "./collection.ts";
import type { Patience } from "./waiting.ts";

/** The object once its status speaks of the generation of `read`, or `isMoot` takes it. Undefined if it has gone. */
export async function untilObserved<Spec extends object, Status extends { observedGeneration?: number | undefined }>(
  objects: Collection<Spec, Status>,
  read: Resource<Spec, Status>,
  patience: Patience,
  isMoot: (object: typeof read) => boolean = () => false,
): Promise<typeof read | "late" | undefined> {
  const accept = (seen: typeof read) =>
    (seen.status.observedGeneration ?? 0) >= read.metadata.generation || isMoot(seen);
  if (accept(read)) return read;
  const outcome = await objects.waitFor(read, { ...patience, accept });
  if (outcome !== "gave up") return outcome === "gone" ? undefined : outcome;
  // It may be only the mirror that is late.
  const stored = await objects.reread(read);
  return !stored || accept(stored) ? stored : "late";
}
