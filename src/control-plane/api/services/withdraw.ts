import { hasCode } from "../../../resources/errors.ts";
import type { Resource } from "../../../resources/kind.ts";
import type { Collection } from "./collection.ts";

/**
 * Deletes an object whose create missed its goal, unless it has moved on, and then gives it. Another replica may by
 * then have handed it to a retry of the same request.
 */
export async function withdraw<Spec extends object, Status extends { reason?: string | undefined }>(
  objects: Collection<Spec, Status>,
  judged: Resource<Spec, Status>,
  signal: AbortSignal,
): Promise<Resource<Spec, Status> | undefined> {
  for (let object: typeof judged | undefined = judged; object; object = await objects.reread(judged)) {
    if (object.status.reason !== judged.status.reason) return object;
    try {
      await objects.deleteUnchanged(object, signal);
      break;
    } catch (error) {
      if (!hasCode(error, "conflict")) throw error;
    }
  }
  return undefined;
}
