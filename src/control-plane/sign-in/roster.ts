import { keyOf } from "../../resources/kind.ts";
import { hasEnded, type Sandbox } from "../../resources/sandbox.ts";
import type { SignIn } from "../../resources/sign-in.ts";
import type { Mirror } from "../../storage/store/mirror.ts";
import { Groups } from "../controller/groups.ts";
import { holderOf } from "./holders.ts";

/** Who holds which sign-in, and where it is in use. It is up to date for listeners that subscribe after it. */
export class Roster {
  private readonly byHolder = new Map<string, Map<string, SignIn>>();
  private readonly placed: Groups<Sandbox>;

  constructor(signIns: Mirror<SignIn>, sandboxes: Mirror<Sandbox>) {
    this.placed = new Groups(sandboxes, (sandbox) =>
      sandbox.spec.credentials && sandbox.status.placement && !hasEnded(sandbox) ? holderOf(sandbox).uid : undefined,
    );
    signIns.subscribe((key, current, previous) => {
      for (const { uid } of previous?.spec.holders ?? []) {
        this.byHolder.get(uid)?.delete(keyOf(key));
        if (this.byHolder.get(uid)?.size === 0) this.byHolder.delete(uid);
      }
      if (!current) return;
      for (const { uid } of current.spec.holders) {
        this.byHolder.set(uid, (this.byHolder.get(uid) ?? new Map<string, SignIn>()).set(keyOf(key), current));
      }
    });
  }

  heldBy(uid: string): SignIn[] {
    return [...(this.byHolder.get(uid)?.values() ?? [])];
  }

  /** The placed sandboxes of its holders, or of those that are given, that name its credential. */
  usersOf({ spec }: SignIn, holderUids = spec.holders.map(({ uid }) => uid)): Sandbox[] {
    const sandboxes = holderUids.flatMap((uid) => this.placed.of(uid));
    return sandboxes.filter((sandbox) => sandbox.spec.credentials?.includes(spec.credential.name));
  }
}
