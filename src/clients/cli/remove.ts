import { hasCode, toError } from "../../resources/errors.ts";
import type { Context } from "./context.ts";
import { exitCodes } from "./exit-codes.ts";
import { warn } from "./output.ts";

/** One name's failure does not spare the others. With `force`, a name that does not exist is no failure. */
export async function removeEach(
  context: Context,
  collection: { delete(name: string): Promise<void> },
  names: string[],
  force = false,
): Promise<void> {
  for (const name of names) {
    await collection.delete(name).catch((error: unknown) => {
      if (force && hasCode(error, "not_found", "snapshot_not_found")) return;
      warn(toError(error).message);
      context.exitCode = exitCodes.platformFailure;
    });
  }
}
