import type { SandboxReason } from "../../../resources/sandbox.ts";
import type { SnapshotCause } from "../../../resources/snapshot.ts";

/** One way for a session's VM to end with a last snapshot. */
export interface Ending {
  cause: SnapshotCause;
  reason: SandboxReason;
  message: string;
  /** For how long a failed upload is tried again. The guest stays frozen meanwhile. */
  retryMs: number;
  /** After this, even an upload that is making progress is given up. */
  limitMs: number;
}

/** A frozen guest is not probed, so without a limit a VMM that hangs would hold its session for good. */
const limitMs = 15 * 60_000;

const suspended = {
  reason: "Suspended",
  message: "Its session's last snapshot is stored.",
  retryMs: 60_000,
  limitMs,
} as const;

export const endings = {
  Pause: { ...suspended, cause: "Pause" },
  Move: { ...suspended, cause: "Move" },
  // Nobody has asked for it, so it is not worth keeping the guest frozen for.
  sleep: { cause: "Idle", reason: "Slept", message: "Its session had no call, and sleeps.", retryMs: 0, limitMs },
  // A node's pod has 120 s to leave.
  evacuate: {
    cause: "Move",
    reason: "Evacuated",
    message: "Its node is stopping. Its session's last snapshot is stored.",
    retryMs: 60_000,
    limitMs: 90_000,
  },
  // A key is checked every 15 s, a refusal may take 5 to arrive, and the VM and the cache must be gone within 60.
  seal: {
    cause: "Seal",
    reason: "Sealed",
    message: "Its tenant's key was revoked. Its session is sealed until the key is back.",
    retryMs: 35_000,
    limitMs: 35_000,
  },
} as const satisfies Record<string, Ending>;
