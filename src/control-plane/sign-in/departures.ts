import { credentialLoanMs, type GatewayLoans } from "../../protocol/loans.ts";
import { keyOf, type ObjectKey } from "../../resources/kind.ts";
import type { SignIn } from "../../resources/sign-in.ts";
import type { Mirror } from "../../storage/store/mirror.ts";
import { WorkQueue } from "../../storage/store/work-queue.ts";
import type { KeeperOptions } from "./contract.ts";
import { holderOf } from "./holders.ts";
import { amend } from "./records.ts";
import type { Roster } from "./roster.ts";

interface Left {
  signIn: SignIn;
  /** By each leaver's uid: from when its node can no longer have the token. */
  clearAtMs: Map<string, number>;
}

/** Strikes off each holder that has signed out once no node can use the token for it. A sign-out waits for that. */
export class Departures {
  private readonly left = new Map<string, Left>();
  private readonly queue: WorkQueue;

  constructor(
    private readonly options: Pick<KeeperOptions, "store" | "sandboxes" | "clock" | "logger">,
    signIns: Mirror<SignIn>,
    private readonly roster: Roster,
  ) {
    const { sandboxes, clock, logger } = options;
    this.queue = new WorkQueue({
      reconcile: (key) => this.reconcile(key),
      onError: (err, key, failures) => logger.warn({ err, key: keyOf(key), failures }, "could not finish a sign-out"),
      concurrency: 16,
      clock,
    });
    signIns.subscribe((key, signIn) => this.note(key, signIn));
    sandboxes.subscribe((_, current, previous) => {
      const sandbox = current ?? previous;
      for (const { signIn, clearAtMs } of this.left.values()) {
        if (sandbox && clearAtMs.has(holderOf(sandbox).uid)) this.queue.add(signIn.metadata);
      }
    });
  }

  lent(credentials: GatewayLoans["credentials"]): void {
    for (const { signIn, clearAtMs } of this.left.values()) {
      const isWithdrawn = (sandboxUid: string) =>
        credentials[sandboxUid]?.some(
          ({ name, supply }) => name === signIn.spec.credential.name && supply.state !== "ready",
        );
      for (const uid of clearAtMs.keys()) {
        if (!this.roster.usersOf(signIn, [uid]).every(({ metadata }) => isWithdrawn(metadata.uid))) continue;
        clearAtMs.set(uid, -Infinity);
        this.queue.add(signIn.metadata);
      }
    }
  }

  stop(): Promise<void> {
    return this.queue.stop();
  }

  private note(key: ObjectKey, signIn: SignIn | undefined): void {
    const earlier = this.left.get(keyOf(key));
    this.left.delete(keyOf(key));
    if (!signIn?.spec.leavers?.length) return;
    const known = earlier?.signIn.metadata.uid === signIn.metadata.uid ? earlier.clearAtMs : undefined;
    const lapseMs = this.options.clock.now() + credentialLoanMs;
    const clearAtMs = new Map(signIn.spec.leavers.map((uid) => [uid, known?.get(uid) ?? lapseMs]));
    this.left.set(keyOf(key), { signIn, clearAtMs });
    this.queue.add(key);
  }

  private async reconcile(key: ObjectKey): Promise<void> {
    const { store, clock } = this.options;
    const left = this.left.get(keyOf(key));
    if (!left) return;
    const { signIn, clearAtMs } = left;
    const cleared = new Set<string>();
    for (const [uid, atMs] of clearAtMs) {
      if (atMs <= clock.now() || this.roster.usersOf(signIn, [uid]).length === 0) cleared.add(uid);
    }
    // The write's echo brings the others' turn.
    if (cleared.size === 0) this.queue.addAfter(key, Math.min(...clearAtMs.values()) - clock.now());
    else await amend(store, signIn, (spec) => ({ ...spec, leavers: spec.leavers?.filter((uid) => !cleared.has(uid)) }));
  }
}
