import { createHash } from "node:crypto";
import { EncryptJWT, jwtDecrypt } from "jose";
import { z } from "zod";
import { SpaceError } from "../../resources/errors.ts";
import type { Coordination } from "../../storage/coordination/coordination.ts";
import { deriveKey, Subject } from "./links.ts";

const Attempt = z.object({ subject: Subject, state: z.string(), verifier: z.string(), redirectUri: z.string() });
export type Attempt = z.infer<typeof Attempt>;

const lifeMs = 15 * 60_000;

/** People who are away at a provider. Entries are encrypted, so that whoever reads or writes Redis gains nothing. */
export class Attempts {
  private readonly key: Uint8Array;

  constructor(
    private readonly coordination: Coordination,
    signingKey: Buffer,
  ) {
    this.key = deriveKey(signingKey, "space sign-in attempt");
  }

  async keep(attempt: Attempt): Promise<void> {
    const entry = entryFor(attempt.state);
    const sealed = await new EncryptJWT(attempt).setProtectedHeader({ alg: "dir", enc: "A256GCM" }).encrypt(this.key);
    await this.coordination.set(entry, sealed, lifeMs);
    // The API's coordination hides its outages, and the person should hear of one before logging in, not after.
    if ((await this.coordination.get(entry)) === undefined) {
      throw new SpaceError("unavailable", "The server cannot begin a sign-in at present.");
    }
  }

  /** Gives an attempt once, to one replica. */
  async take(state: string): Promise<Attempt | undefined> {
    const entry = entryFor(state);
    const sealed = await this.coordination.get(entry);
    if (sealed === undefined) return undefined;
    const held = await this.coordination.swap(entry, { expected: sealed, next: undefined, ttlMs: lifeMs });
    if (held !== sealed) return undefined;
    const opened = await jwtDecrypt(sealed, this.key).catch(() => undefined);
    const attempt = Attempt.safeParse(opened?.payload).data;
    return attempt?.state === state ? attempt : undefined;
  }
}

function entryFor(state: string): string {
  return `sign-in:1:${createHash("sha256").update(state).digest("base64url")}`;
}
