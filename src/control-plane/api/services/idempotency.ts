import type { SpaceError } from "../../../resources/errors.ts";
import { keyOf, type ObjectKey, type Resource } from "../../../resources/kind.ts";
import { longestLagMs, type Cache } from "./cache.ts";
import { receiptOn, type Receipt } from "./receipt.ts";
import { fieldError } from "./validation.ts";

/** How long the claim of a replica that died keeps other bodies from using its key. */
const pendingMs = 60_000;

/** Which object a key is making, or has made. */
interface Claim {
  state: "pending" | "made";
  name: string;
  body: string;
}

/**
 * Runs each create of one kind once for its key.
 *
 * The object is the lasting record: a key is remembered for as long as its object exists, and a retry aims at the same
 * name, so the store refuses a second. Only a request that reuses a key for another name gets past that. The mirror
 * catches it late, and a claim in the coordination store catches it in the meantime.
 */
export class Idempotency<Spec, Status> {
  private readonly mirroredNames = new Map<string, string>();

  constructor(private readonly cache: Cache<Spec, Status>) {
    cache.mirror.subscribe((key, current, previous) => {
      const [before, after] = [previous, current].map((object) => object && receiptOn(object.metadata));
      if (before) this.mirroredNames.delete(this.entryFor(key, before));
      if (after) this.mirroredNames.set(this.entryFor(key, after), key.name);
    });
  }

  /** What `create` makes at `key`, or else what an earlier request with this receipt made. */
  async once(key: ObjectKey, receipt: Receipt, create: () => Promise<Resource<Spec, Status>>) {
    const { coordination } = this.cache;
    const entry = this.entryFor(key, receipt);
    const mirrored = this.mirroredNames.get(entry);
    const known = mirrored === undefined ? undefined : await this.replay({ ...key, name: mirrored }, receipt);
    if (known) return known;

    const pending = formatClaim({ state: "pending", name: key.name, body: receipt.body });
    const outcome = await this.claim(key, receipt, pending);
    if (typeof outcome === "object") return outcome;
    try {
      const object = await create().catch(async (error: unknown) => {
        const earlier = await this.replay(key, receipt);
        if (earlier) return earlier;
        throw error;
      });
      await coordination.set(entry, formatClaim({ state: "made", name: key.name, body: receipt.body }), longestLagMs);
      return object;
    } catch (error) {
      if (outcome === "claimed") await coordination.swap(entry, { expected: pending, next: undefined, ttlMs: 0 });
      throw error;
    }
  }

  /** A request with the same body never waits for the claim's holder, which may be dead. It joins the race. */
  private async claim(key: ObjectKey, receipt: Receipt, next: string) {
    const entry = this.entryFor(key, receipt);
    for (let expected: string | undefined; ;) {
      const held = await this.cache.coordination.swap(entry, { expected, next, ttlMs: pendingMs });
      if (held === expected) return "claimed";
      const claim = held === undefined ? undefined : parseClaim(held);
      const earlier = claim && (await this.replay({ ...key, name: claim.name }, receipt));
      if (earlier) return earlier;
      if (claim?.state === "pending") {
        if (claim.body !== receipt.body) throw keyReused(claim.name);
        return "joined";
      }
      // What it made has been deleted, which frees the key.
      expected = held;
    }
  }

  private async replay(key: ObjectKey, receipt: Receipt) {
    const earlier = await this.cache.store.get(this.cache.kind, key);
    const found = earlier && receiptOn(earlier.metadata);
    if (found?.key !== receipt.key) return undefined;
    if (found.body !== receipt.body) throw keyReused(key.name);
    return earlier;
  }

  private entryFor({ namespace }: ObjectKey, receipt: Receipt): string {
    return `idempotency:${this.cache.kind.plural}:${keyOf({ namespace, name: receipt.key })}`;
  }
}

function formatClaim({ state, name, body }: Claim): string {
  return `${state} ${name} ${body}`;
}

function parseClaim(text: string): Claim | undefined {
  const [state, name, body] = text.split(" ");
  return (state === "pending" || state === "made") && name && body ? { state, name, body } : undefined;
}

export function keyReused(name: string): SpaceError {
  const message = `This key was used for ${name}, with a different body. Send that body, or use a new key.`;
  return fieldError("idempotency_key_reused", "Idempotency-Key", message);
}
