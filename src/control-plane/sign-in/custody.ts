import { randomUUID } from "node:crypto";
import type { CredentialSupply, GatewayLoans } from "../../protocol/loans.ts";
import type { Credential } from "../../resources/credential.ts";
import { keyOf, type ObjectKey } from "../../resources/kind.ts";
import type { Sandbox } from "../../resources/sandbox.ts";
import type { Session } from "../../resources/session.ts";
import { signInKind, type SignIn } from "../../resources/sign-in.ts";
import type { Mirror } from "../../storage/store/mirror.ts";
import { WorkQueue } from "../../storage/store/work-queue.ts";
import { Arrivals } from "./arrivals.ts";
import type { KeeperOptions, SignIns } from "./contract.ts";
import { Departures } from "./departures.ts";
import { holderOf } from "./holders.ts";
import { Keeper, type Tools } from "./keeper.ts";
import { Links, noPublicUrl } from "./links.ts";
import { Providers } from "./providers.ts";
import { connects, report } from "./records.ts";
import { Roster } from "./roster.ts";
import { Sharing } from "./sharing.ts";
import { credentialOrRemove, withLiveHolders } from "./tidy.ts";

/** Reconciles each sign-in, with a `Keeper` for as long as a placed sandbox uses it. */
export class Custody implements SignIns {
  private readonly keepers = new Map<string, Keeper>();
  private readonly listeners: ((sandbox: Sandbox) => void)[] = [];
  private readonly tools: Tools;
  private readonly links: Links;
  private readonly roster: Roster;
  private readonly sharing: Sharing;
  private readonly arrivals: Arrivals;
  private readonly departures: Departures;
  private readonly queue: WorkQueue;

  constructor(
    private readonly options: KeeperOptions,
    private readonly signIns: Mirror<SignIn>,
  ) {
    const { store, sealer, clock, logger } = options;
    this.tools = { store, sealer, clock, logger, providers: new Providers(options), identity: randomUUID() };
    this.links = new Links(options);
    this.roster = new Roster(signIns, options.sandboxes);
    this.sharing = new Sharing(options, signIns, this.roster);
    this.arrivals = new Arrivals(signIns, this.roster);
    this.departures = new Departures(options, signIns, this.roster);
    this.queue = new WorkQueue({
      reconcile: (key) => this.reconcile(key),
      onError: (err, key, failures) =>
        logger.warn({ err, kind: signInKind.kind, key: keyOf(key), failures }, "reconcile failed"),
      // No provider that hangs may hold up another's turn.
      concurrency: Infinity,
      clock,
    });
    this.follow();
  }

  async supply(credential: Credential, sandbox: Sandbox): Promise<CredentialSupply | undefined> {
    const holder = holderOf(sandbox);
    const signIn = this.roster
      .heldBy(holder.uid)
      .find((each) => connects(each, credential, holder, this.options.clock.now()));
    if (signIn) return this.keeperOf(signIn)?.supply(sandbox.status.phase !== "Running");
    const url = await this.links.signInUrl(credential, holder);
    return url === undefined ? { state: "unavailable", message: noPublicUrl } : { state: "signIn", url };
  }

  subscribe(listener: (sandbox: Sandbox) => void): void {
    this.listeners.push(listener);
  }

  lent(credentials: GatewayLoans["credentials"]): void {
    this.departures.lent(credentials);
    const delivered = this.arrivals.lent(credentials, (signIn) => this.keeperOf(signIn)?.accessToken);
    for (const { metadata } of delivered) this.queue.add(metadata);
  }

  share(source: Session, fork: Session): Promise<void> {
    return this.sharing.share(source, fork);
  }

  async stop(): Promise<void> {
    await Promise.all([this.queue.stop(), this.departures.stop()]);
    await Promise.all([...this.keepers.values()].map((keeper) => keeper.stop()));
  }

  private follow(): void {
    const { credentials, sessions, sandboxes } = this.options;
    const revisit = (signIns: SignIn[]) => signIns.forEach(({ metadata }) => this.queue.add(metadata));
    this.signIns.subscribe((key, current, previous) => {
      if (JSON.stringify(current?.spec.holders) !== JSON.stringify(previous?.spec.holders))
        this.announce(previous, current);
      // Not for status, which two controllers that both believe they lead would otherwise write back and forth.
      if (current?.metadata.generation !== previous?.metadata.generation) this.queue.add(key);
    });
    sandboxes.subscribe((_, current, previous) => {
      const sandbox = current ?? previous;
      if (sandbox) revisit(this.roster.heldBy(holderOf(sandbox).uid));
    });
    sessions.subscribe((_, current, previous) => {
      if (previous && (!current || current.metadata.deletionTimestamp))
        revisit(this.roster.heldBy(previous.metadata.uid));
    });
    credentials.subscribe((_, current, previous) => {
      if (!previous || previous.metadata.generation === current?.metadata.generation) return;
      revisit([...this.signIns.values()].filter(({ spec }) => spec.credential.uid === previous.metadata.uid));
    });
  }

  private async reconcile(key: ObjectKey): Promise<void> {
    const { store, clock } = this.options;
    const seen = this.signIns.get(key);
    const signIn = seen && (await withLiveHolders(this.options, seen));
    const credential = signIn && (await credentialOrRemove(this.options, signIn));
    if (!signIn || !credential) return void this.keepers.delete(keyOf(key));

    if (this.roster.usersOf(signIn).length === 0) {
      await this.keeperOf(signIn)?.save();
      this.keepers.delete(keyOf(key));
      if (!signIn.status.delivered || signIn.status.message) await report(store, signIn, { delivered: true });
      return;
    }

    const keeper = this.keeperOf(signIn) ?? new Keeper(this.tools, signIn.metadata.uid);
    this.keepers.set(keyOf(key), keeper);
    const [token, problem] = [keeper.accessToken, keeper.problem];
    const nextAtMs = await keeper.tend(signIn, credential);
    if (nextAtMs !== Infinity) this.queue.addAfter(key, nextAtMs - clock.now());
    if (keeper.accessToken !== token || keeper.problem !== problem) this.announce(this.signIns.get(key));
    await report(store, signIn, { delivered: this.arrivals.isDelivered(key), message: keeper.problem });
  }

  private keeperOf({ metadata }: SignIn): Keeper | undefined {
    const keeper = this.keepers.get(keyOf(metadata));
    return keeper?.uid === metadata.uid ? keeper : undefined;
  }

  private announce(...versions: (SignIn | undefined)[]): void {
    for (const sandbox of new Set(versions.flatMap((signIn) => (signIn ? this.roster.usersOf(signIn) : [])))) {
      for (const listener of this.listeners) listener(sandbox);
    }
  }
}
