import { tmpdir } from "node:os";
import { join } from "node:path";
import { randomUUID } from "node:crypto";
import type { ControllerOptions } from "../../src/control-plane/controller/controller.ts";
import { openDirectoryBlobs } from "../../src/storage/blobs/directory.ts";

/** Test doubles for a controller that meets no session: every key works at once, and every node takes its loans. */
export function withoutSessions(): Pick<ControllerOptions, "blobs" | "keys" | "nodes"> {
  const refuse = () => Promise.reject(new Error("This controller is set up for no sessions."));
  return {
    // Nothing is ever written there.
    blobs: openDirectoryBlobs(join(tmpdir(), `space-no-blobs-${randomUUID()}`)),
    keys: { check: () => Promise.resolve({ state: "available" }), ensure: refuse, open: refuse },
    nodes: () => ({ lend: () => Promise.resolve({}), snapshot: refuse, touch: refuse }),
  };
}
