import { SpaceError } from "../../resources/errors.ts";
import type { SessionReply } from "../../resources/rest-sessions.ts";
import type { SpaceClient } from "../sdk/client.ts";
import type { GuestClient } from "../sdk/guest-client.ts";
import { newsMs, warnOfRollback } from "./rollback.ts";

/** A sandbox, unless it has `session`. */
interface Target {
  name: string;
  session?: SessionReply;
}

/** What the user means by NAME. A sandbox and a session may share one, and `sandbox/` or `session/` then says which. */
async function findTarget({ sandboxes, sessions }: SpaceClient, text: string): Promise<Target> {
  const [, kind, name = text] = /^(sandbox|session)\/(.+)$/.exec(text) ?? [];
  if (kind === "sandbox") return { name };
  if (kind === "session") return { name, session: await sessions.get(name) };

  const [sandbox, session] = await Promise.all([sandboxes.find(name), sessions.find(name)]);
  if (sandbox && session && !sandbox.session) {
    const message = `Both a sandbox and a session are named ${name}. Write sandbox/${name} or session/${name}.`;
    throw new SpaceError("invalid_request", message);
  }
  if (session) return { name, session };
  if (sandbox) return { name };
  throw new SpaceError("not_found", `There is no sandbox or session named ${name}. See \`space ls\`.`);
}

/** Unlike `guestNamed`, it wakes nothing. */
export async function clientNamed(client: SpaceClient, text: string): Promise<GuestClient> {
  const { name, session } = await findTarget(client, text);
  return session ? client.session(name) : client.sandbox(name);
}

/** The collection that holds NAME, and its name there. */
export async function objectNamed(client: SpaceClient, text: string) {
  const { name, session } = await findTarget(client, text);
  return { name, collection: session ? client.sessions : client.sandboxes };
}

export async function guestNamed(client: SpaceClient, text: string): Promise<GuestClient> {
  const { name, session } = await findTarget(client, text);
  if (!session) return client.sandbox(name);
  const guest = client.session(name);
  // Just after a crash, its status has yet to show the rollback. A call to its guest waits for the next VM.
  await guest.processes.list();
  warnOfRollback(await client.sessions.get(name), newsMs);
  return guest;
}

export async function deleteNamed(client: SpaceClient, text: string): Promise<void> {
  const { name, collection } = await objectNamed(client, text);
  await collection.delete(name);
}
