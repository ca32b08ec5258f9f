import type { Logger } from "pino";
import { sleep, type Clock } from "../../../resources/clock.ts";
import { hasCode } from "../../../resources/errors.ts";
import { leaseSeconds, type LeaseLock } from "./lease-lock.ts";

const tryEveryMs = 2000;
/** How long after it sent a renewal a leader may act. The rest of the Lease is for writes in flight to land. */
const mandateMs = (leaseSeconds - 5) * 1000;

export interface Term {
  /** Finish what is under way, and return. */
  ending: AbortSignal;
  /** Another may lead soon: send nothing more. It implies `ending`. */
  lost: AbortSignal;
}

export interface ElectionOptions {
  lock: LeaseLock;
  /** Acts for one term. After a rejection the Lease is given up, and stood for again. */
  lead(term: Term): Promise<void>;
  logger: Logger;
  clock: Clock;
}

/** Stands by, leads when it can, and stands by again. Settles once `stopping` has aborted and the Lease is released. */
export async function standForElection(options: ElectionOptions, stopping: AbortSignal): Promise<void> {
  while (!stopping.aborted) {
    const mandate = new Mandate(options);
    if (await mandate.renew()) await serve(mandate, options, stopping);
    await sleep(options.clock, tryEveryMs, stopping);
  }
  options.lock.forgetRival();
}

async function serve(mandate: Mandate, options: ElectionOptions, stopping: AbortSignal): Promise<void> {
  const { lock, logger, clock } = options;
  const { lost } = mandate;
  const served = new AbortController();
  const renewing = (async () => {
    for (;;) {
      await sleep(clock, tryEveryMs, served.signal);
      if (served.signal.aborted || lost.aborted) return;
      await mandate.renew();
    }
  })();

  logger.info("leading");
  await options
    .lead({ ending: AbortSignal.any([stopping, lost]), lost })
    .catch((err: unknown) => logger.error({ err }, "could not lead"));
  served.abort();
  await renewing;
  mandate.end();

  // Writes that were cut may still land, so a lost Lease is left to run out.
  if (lost.aborted) logger.warn("lost the lease, and stopped leading");
  else await lock.release().catch((err: unknown) => logger.warn({ err }, "could not release the lease"));
}

/** The right to act. It runs out by a timer of its own, so a renewal that hangs cannot prolong it. */
class Mandate {
  private readonly losing = new AbortController();
  private cancelDeadline: (() => void) | undefined;
  readonly lost = this.losing.signal;

  constructor(private readonly options: ElectionOptions) {}

  async renew(): Promise<boolean> {
    const { lock, clock, logger } = this.options;
    // Timed from before the write, since a rival times the Lease from some moment after it.
    const cancel = clock.after(mandateMs, () => this.losing.abort());
    const held = await lock.claim().catch((err: unknown) => {
      if (!hasCode(err, "conflict", "already_exists")) logger.warn({ err }, "could not reach the lease");
    });
    if (held === false) this.losing.abort();
    if (!held) {
      cancel();
      return false;
    }
    this.end();
    this.cancelDeadline = cancel;
    return true;
  }

  end(): void {
    this.cancelDeadline?.();
  }
}
