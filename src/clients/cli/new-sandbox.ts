import { existsSync } from "node:fs";
import { realpath, stat } from "node:fs/promises";
import { basename } from "node:path";
import { hasCode, toError } from "../../resources/errors.ts";
import type { SandboxReply } from "../../resources/rest.ts";
import type { SpaceClient } from "../sdk/client.ts";
import type { GuestClient } from "../sdk/guest-client.ts";
import { assertExists, copyInto } from "./copy.ts";
import { warn } from "./output.ts";
import { whileWaiting } from "./progress.ts";

const deleteWaitMs = 30_000;

type GuestKind = "sandbox" | "session";

export interface Cargo {
  source: string;
  /** What a file is called in the guest. A folder has no name there: only its contents go. */
  name: string | undefined;
  folder: string;
}

/** Resolves each `--copy PATH[:FOLDER]`, so that a typing mistake costs no VM. */
export function findCargo(specs: string[] = []): Promise<Cargo[]> {
  return Promise.all(
    specs.map(async (spec) => {
      const colon = existsSync(spec) ? -1 : spec.lastIndexOf(":");
      const [path, folder] = colon === -1 ? [spec, ""] : [spec.slice(0, colon), spec.slice(colon + 1)];
      await assertExists(path);
      const name = (await stat(path)).isDirectory() ? undefined : basename(path);
      return { source: await realpath(path), name, folder: folder || "." };
    }),
  );
}

/** Waits for a create. If that is aborted, the server deletes what it made, as it does for any caller that hangs up. */
export async function starting<Reply extends Pick<SandboxReply, "placement">>(kind: GuestKind, create: Promise<Reply>) {
  const created = await whileWaiting(`Starting the ${kind}`, create);
  if (created.placement?.isolation === "Emulated" && process.stderr.isTTY) {
    warn("Isolation is Emulated, which is slow and is no security boundary. `space doctor` says why.");
  }
  return created;
}

export async function loadCargo({ files }: GuestClient, cargo: Cargo[], signal: AbortSignal) {
  for (const { source, name, folder } of cargo) {
    await whileWaiting(`Copying ${source}`, copyInto(files, source, folder, name, signal));
  }
}

/** For clean-up: it never fails or hangs, so whatever went wrong before it is what the user sees last. */
export async function discard(client: SpaceClient, kind: GuestKind, name: string): Promise<void> {
  const collection = kind === "session" ? client.sessions : client.sandboxes;
  try {
    await collection.delete(name, { signal: AbortSignal.timeout(deleteWaitMs) });
  } catch (error) {
    // A server that cannot be reached is already being reported by the call that failed first, or will expire it.
    if (hasCode(error, "not_found", "unavailable", "unauthenticated", "forbidden")) return;
    warn(`The ${kind} ${name} is left behind, since it could not be deleted: ${toError(error).message}`);
  }
}
