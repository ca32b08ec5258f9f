import { randomBytes } from "node:crypto";
import type { GuestClient } from "../sdk/guest-client.ts";
import type { Context } from "./context.ts";
import { interruptibly } from "./interruption.ts";
import { discard, findCargo, loadCargo, starting } from "./new-sandbox.ts";
import { sandboxBodyFrom, type SandboxOptions } from "./options.ts";

/** How long a sandbox outlives a CLI that was killed with no chance to delete it. */
const leaseSeconds = 30;
const renewEveryMs = 10_000;

/** Gives `use` a new sandbox, and deletes it afterwards, however that ends. */
export async function withTemporarySandbox<T>(
  context: Context,
  options: SandboxOptions,
  use: (guest: GuestClient, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const cargo = await findCargo(options.copy);
  const client = await context.connect();
  // Named here, so that it can be renewed and deleted while the create is still unanswered.
  const name = `run-${randomBytes(6).toString("hex")}`;
  const createdAtMs = Date.now();

  return interruptibly(async (signal) => {
    const renewal = setInterval(() => {
      const ttlSeconds = Math.ceil((Date.now() - createdAtMs) / 1000) + leaseSeconds;
      // The lease outlasts a missed renewal or two. If it does run out, `use` fails and says so.
      client.sandboxes.patch(name, { ttlSeconds }).catch(() => undefined);
    }, renewEveryMs);
    try {
      const body = { ...sandboxBodyFrom(options), name, ttlSeconds: leaseSeconds };
      await starting("sandbox", client.sandboxes.create(body, { signal }));
      await loadCargo(client.sandbox(name), cargo, signal);
      return await use(client.sandbox(name), signal);
    } finally {
      clearInterval(renewal);
      await discard(client, "sandbox", name);
    }
  });
}
