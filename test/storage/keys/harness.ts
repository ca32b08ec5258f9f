import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pino } from "pino";
import { placesIn, type KeyPlace, type KeyRef } from "../../../src/resources/key-ref.ts";
import { openDirectoryBlobs } from "../../../src/storage/blobs/directory.ts";
import type { TenantKeys } from "../../../src/storage/keys/keys.ts";
import { generateKeyList } from "../../../src/storage/keys/providers/key-list.ts";
import { openProviders, type ProviderOptions } from "../../../src/storage/keys/providers/open.ts";
import { openTenantKeys, type TenantKeysOptions } from "../../../src/storage/keys/tenant-keys.ts";
import { ManualClock } from "../../support/manual-clock.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { namesIn } from "../blobs/conformance.ts";
import type { KeyUnderTest } from "./conformance.ts";

export async function stateOf(keys: TenantKeys, wanted?: KeyRef, tenant = "acme") {
  return (await keys.check(tenant, wanted)).state;
}

export async function newKeyFile(contents = generateKeyList()) {
  const path = join(await scratchFolder(), "key");
  await writeFile(path, contents);
  return { file: { path } };
}

/**
 * Keys over real blobs, on a clock that stands still. `reopen` is another process on the same store.
 * `named` is a test double of the Tenants' statuses, and gains every key that a call wants.
 */
export async function scratchKeys(providerOptions: ProviderOptions = {}) {
  const directory = join(await scratchFolder(), "blobs");
  const named: KeyPlace[] = [];
  const options = {
    blobs: openDirectoryBlobs(directory),
    providers: openProviders(providerOptions),
    defaultKey: await newKeyFile(),
    namedKeys: () => Promise.resolve(named),
    holdsSealed: () => Promise.resolve(false),
    holdsData: () => Promise.resolve(true),
    clock: new ManualClock(),
    logger: pino({ level: "silent" }),
  };
  function reopen(changes: Partial<TenantKeysOptions> = {}): TenantKeys {
    const keys = openTenantKeys({ ...options, ...changes });
    const noted = (wanted: KeyRef | undefined) => (named.push(...placesIn(wanted)), wanted);
    return {
      open: keys.open,
      check: (tenant, wanted) => keys.check(tenant, noted(wanted)),
      ensure: (tenant, wanted) => keys.ensure(tenant, noted(wanted)),
    };
  }
  return { ...options, directory, named, keys: reopen(), reopen, stored: () => namesIn(options.blobs, { prefix: "" }) };
}

/** A list of keys, wherever `write` keeps it. */
export async function keyListIn(
  write: (text: string) => Promise<unknown>,
  remove: () => Promise<unknown>,
): Promise<Omit<KeyUnderTest, "ref">> {
  const lines = [generateKeyList()];
  const restore = () => write(lines.join(""));
  const holding = (text: string) => () => write(text).then(() => restore);
  await restore();
  return {
    rotate: () => (lines.unshift(generateKeyList()), restore()),
    revocation: { revoke: remove, giveBack: restore, retireOld: () => (lines.splice(1), restore()) },
    outages: {
      empty: holding(""),
      "half written": holding(generateKeyList() + lines.join("").slice(0, 20)),
      "too short a key": holding(Buffer.alloc(16).toString("base64")),
    },
  };
}
