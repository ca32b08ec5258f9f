import { SpaceError } from "../../resources/errors.ts";
import type { Role, RoleContext } from "./context.ts";

/** A role that does one job and leaves. A signal makes it fail, or Helm would take a job cut short for a job done. */
export function oneShot(job: (context: RoleContext) => Promise<void>): Role["start"] {
  return async (context) => {
    for (const signal of ["SIGINT", "SIGTERM"] as const) {
      process.prependOnceListener(signal, () => context.leave(new SpaceError("cancelled", `Stopped by ${signal}.`)));
    }
    await job(context);
    context.leave();
  };
}
