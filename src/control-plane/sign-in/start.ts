import { signInKind } from "../../resources/sign-in.ts";
import { Mirror } from "../../storage/store/mirror.ts";
import type { KeeperOptions, SignIns } from "./contract.ts";
import { Custody } from "./custody.ts";

/** Settles once it has read every sign-in. Only the leading controller runs it. */
export async function startSignIns(options: KeeperOptions): Promise<SignIns> {
  return new Custody(options, await Mirror.open(options.store, signInKind, options.signal));
}
