import type { Liveness } from "../machines.ts";

/** A node is silent once this many readings in a row have found its Lease as it was. */
export const readingsUntilSilent = 8;
/** At the shortest setting this is still longer than the time between two renewals. */
export const readingsUntilLate = 4;

interface Pulse {
  liveness: Liveness;
  /** The Lease at the last reading. Undefined before the first. */
  version: string | undefined;
  unchanged: number;
}

/**
 * Judges nodes by whether their Leases change, and never by the times in them, so no two clocks are compared. Silence is
 * counted in readings, so time that the controller spent paused, cut off or as a standby counts against nobody.
 */
export class Heartbeats {
  private readonly pulses = new Map<string, Pulse>();

  /** Follows the node from now on. */
  observe(node: string): Liveness {
    const pulse = this.pulses.get(node) ?? { liveness: "unknown", version: undefined, unchanged: 0 };
    this.pulses.set(node, pulse);
    return pulse.liveness;
  }

  /** Says whether the node had been followed. */
  forget(node: string): boolean {
    return this.pulses.delete(node);
  }

  /** Takes the version of each node's Lease, and gives the nodes whose liveness has changed. */
  read(versions: Map<string, string>): string[] {
    return [...this.pulses].flatMap(([node, before]) => {
      const after = nextPulse(before, versions.get(node));
      this.pulses.set(node, after);
      return after.liveness === before.liveness ? [] : [node];
    });
  }

  /** What the controller could not reach, nodes may not have reached either. Each gets its full time again. */
  missReading(): void {
    for (const pulse of this.pulses.values()) pulse.unchanged = 0;
  }
}

const noLease = "none";

function nextPulse(before: Pulse, version = noLease): Pulse {
  if (before.version === undefined) return { ...before, version };
  if (version !== before.version && version !== noLease) return { liveness: "alive", version, unchanged: 0 };
  const unchanged = before.unchanged + 1;
  if (unchanged >= readingsUntilSilent) return { liveness: "silent", version, unchanged };
  const isLate = before.liveness !== "silent" && unchanged >= readingsUntilLate;
  return { liveness: isLate ? "late" : before.liveness, version, unchanged };
}
