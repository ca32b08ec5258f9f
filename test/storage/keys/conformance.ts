import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import type { KeyRef } from "../../../src/resources/key-ref.ts";
import { openProviders, type ProviderOptions } from "../../../src/storage/keys/providers/open.ts";
import { scratchKeys, stateOf } from "./harness.ts";

/** A real key, and what its owner can do to it. */
export interface KeyUnderTest {
  ref: KeyRef;
  options?: ProviderOptions;
  /** A new version wraps, and the old still unwraps. */
  rotate(): Promise<unknown>;
  revocation?: {
    revoke(): Promise<unknown>;
    giveBack(): Promise<unknown>;
    /** Only the newest version unwraps. */
    retireOld(): Promise<unknown>;
  };
  /** Starts an outage, and gives what ends it. */
  outages?: Record<string, () => Promise<() => unknown>>;
}

/**
 * What every `KeyProvider` does, alone and beneath `TenantKeys`.
 * `create` gives a new key, with `revocation` and `outages` if it `canFail`.
 */
export function describeKeyProvider(title: string, create: () => Promise<KeyUnderTest>, { canFail = true } = {}) {
  const { signal } = new AbortController();

  async function inUse() {
    const key = await create();
    const storage = await scratchKeys(key.options);
    return { ...storage, key, dataKey: await storage.keys.ensure("acme", key.ref) };
  }

  describe(title, () => {
    test("unwraps what it wrapped, for that tenant alone", async () => {
      const { ref, options = {} } = await create();
      const provider = await openProviders(options)(ref);
      const dataKey = randomBytes(32);
      const wrapped = await provider.wrap("acme", dataKey, signal);
      expect(JSON.stringify(wrapped)).not.toContain(dataKey.toString("base64").slice(0, 20));
      expect(await provider.unwrap("acme", wrapped, signal)).toEqual(dataKey);
      await expect(provider.unwrap("other", wrapped, signal)).rejects.toMatchObject({ code: "key_unavailable" });
    });

    test("has the data key rewrapped once for a rotation, and never without one", async () => {
      const { key, keys, dataKey, stored } = await inUse();
      expect(await stateOf(keys, key.ref)).toBe("available");
      expect(await stored()).toEqual(["keys/acme/0000000001"]);

      await key.rotate();
      expect(await keys.open("acme")).toEqual(dataKey);
      expect([await stateOf(keys, key.ref), await stateOf(keys, key.ref)]).toEqual(["available", "available"]);
      expect(await stored()).toEqual(["keys/acme/0000000002"]);
      await key.revocation?.retireOld();
      expect(await keys.open("acme")).toEqual(dataKey);
    });

    if (!canFail) return;

    test("is revoked, whatever is asked of it, until it is given back", async () => {
      const { key, keys, dataKey } = await inUse();
      await key.revocation?.revoke();
      await expect(keys.ensure("newcomer", key.ref)).rejects.toMatchObject({ code: "key_revoked" });
      await expect(keys.open("acme")).rejects.toMatchObject({ code: "key_revoked" });
      expect([await stateOf(keys, key.ref), await stateOf(keys, key.ref, "newcomer")]).toEqual(["revoked", "revoked"]);

      await key.revocation?.giveBack();
      expect(await stateOf(keys, key.ref)).toBe("available");
      expect(await keys.open("acme")).toEqual(dataKey);
    });

    test("is revoked when the version in use is retired before a rewrap", async () => {
      const { key, keys } = await inUse();
      await key.rotate();
      await key.revocation?.retireOld();
      expect(await stateOf(keys, key.ref)).toBe("revoked");
    });

    test("is unavailable in an outage, and whole after it", async () => {
      const { key, keys, dataKey } = await inUse();
      for (const [name, begin] of Object.entries(key.outages ?? {})) {
        const end = await begin();
        try {
          expect(await stateOf(keys, key.ref), name).toBe("unavailable");
          await expect(keys.open("acme"), name).rejects.toMatchObject({ code: "key_unavailable" });
        } finally {
          await end();
        }
        await expect.poll(() => keys.open("acme"), { message: name }).toEqual(dataKey);
      }
    });
  });
}
