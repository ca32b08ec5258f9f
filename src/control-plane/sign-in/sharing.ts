import type { Session } from "../../resources/session.ts";
import { mostHolders, type Holder, type SignIn, type SignInSpec } from "../../resources/sign-in.ts";
import type { Mirror } from "../../storage/store/mirror.ts";
import type { KeeperOptions } from "./contract.ts";
import { amend } from "./records.ts";
import type { Roster } from "./roster.ts";

interface Joiner {
  sourceUid: string;
  fork: Holder;
}

interface Batch {
  joiners: Joiner[];
  hasBegun: boolean;
  written: Promise<void>;
}

/** Adds forks to their sources' sign-ins. Forks come many at once, so those that wait for one write share the next. */
export class Sharing {
  private readonly batches = new Map<string, Batch>();

  constructor(
    private readonly options: Pick<KeeperOptions, "store" | "signal">,
    private readonly signIns: Mirror<SignIn>,
    private readonly roster: Roster,
  ) {}

  async share(source: Session, { metadata: { name, uid } }: Session): Promise<void> {
    const own = this.roster.heldBy(uid).map(({ spec }) => spec.credential.fingerprint);
    const lacked = this.roster
      .heldBy(source.metadata.uid)
      .filter(({ spec }) => !own.includes(spec.credential.fingerprint));
    const joiner: Joiner = { sourceUid: source.metadata.uid, fork: { kind: "Session", name, uid } };
    await Promise.all(lacked.map((signIn) => this.join(signIn, joiner)));
  }

  private join(signIn: SignIn, joiner: Joiner): Promise<void> {
    const { uid } = signIn.metadata;
    const last = this.batches.get(uid);
    if (last && !last.hasBegun) {
      last.joiners.push(joiner);
      return last.written;
    }
    const run = async () => {
      await Promise.allSettled([last?.written]);
      batch.hasBegun = true;
      try {
        await this.write(signIn, batch.joiners);
      } finally {
        if (this.batches.get(uid) === batch) this.batches.delete(uid);
      }
    };
    const batch: Batch = { joiners: [joiner], hasBegun: false, written: run() };
    this.batches.set(uid, batch);
    return batch.written;
  }

  private async write(signIn: SignIn, joiners: Joiner[]): Promise<void> {
    const { store, signal } = this.options;
    const written = await amend(store, signIn, (spec) => withForks(spec, joiners));
    if (!written) return;
    const { uid, generation } = written.metadata;
    const shows = (seen?: SignIn) => seen?.metadata.uid !== uid || seen.metadata.generation >= generation;
    await this.signIns.until(written.metadata, shows, signal);
  }
}

/** A source that has signed out meanwhile has nothing to share. */
function withForks(spec: SignInSpec, joiners: Joiner[]): SignInSpec {
  const holders = new Map(spec.holders.map((holder) => [holder.uid, holder]));
  for (const { sourceUid, fork } of joiners) if (holders.has(sourceUid)) holders.set(fork.uid, fork);
  return { ...spec, holders: [...holders.values()].slice(0, mostHolders) };
}
