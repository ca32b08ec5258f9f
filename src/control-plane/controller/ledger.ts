import { keyOf, type ObjectKey } from "../../resources/kind.ts";
import { hasEnded, type Sandbox } from "../../resources/sandbox.ts";
import type { Size } from "../../resources/size.ts";

const nothing: Size = { cpu: 0, memoryMiB: 0, diskMiB: 0 };

/**
 * What each node has promised, as running sums.
 *
 * A placement is recorded before it is written, and is never rolled back, since a write that failed may have landed.
 * The write is conditional, so the sandbox's next version either is that write or rules it out. Recording that version
 * settles the account.
 */
export class Ledger {
  private readonly placed = new Map<string, Sandbox>();
  private readonly totals = new Map<string, Size>();

  promisedOn(node: string): Size {
    return this.totals.get(node) ?? nothing;
  }

  /** The sandbox as it was recorded, if it holds room on a node. */
  get(key: ObjectKey): Sandbox | undefined {
    return this.placed.get(keyOf(key));
  }

  /** Replaces what was recorded for the key. Says whether that gave room back. */
  record(key: ObjectKey, sandbox: Sandbox | undefined): boolean {
    const before = this.get(key);
    const after = sandbox?.status.placement && !hasEnded(sandbox) ? sandbox : undefined;
    if (before) this.add(before, -1);
    if (after) this.add(after, 1);
    if (after) this.placed.set(keyOf(key), after);
    else this.placed.delete(keyOf(key));
    return before !== undefined && before.status.placement?.node !== after?.status.placement?.node;
  }

  private add({ status: { placement, size } }: Sandbox, sign: 1 | -1): void {
    if (!placement || !size) return;
    const { cpu, memoryMiB, diskMiB } = this.promisedOn(placement.node);
    const total = {
      cpu: cpu + sign * size.cpu,
      memoryMiB: memoryMiB + sign * size.memoryMiB,
      diskMiB: diskMiB + sign * size.diskMiB,
    };
    if (total.cpu === 0) this.totals.delete(placement.node);
    else this.totals.set(placement.node, total);
  }
}
