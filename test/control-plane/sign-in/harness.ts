import { randomBytes } from "node:crypto";
import { pino } from "pino";
import { expect, onTestFinished, vi } from "vitest";
import { openSealer } from "../../../src/control-plane/credentials/sealer.ts";
import { openEventLog } from "../../../src/control-plane/events/event-log.ts";
import { SignInDesk } from "../../../src/control-plane/sign-in/desk.ts";
import { pageFor, type Page } from "../../../src/control-plane/sign-in/pages.ts";
import { startSignIns } from "../../../src/control-plane/sign-in/start.ts";
import type { CredentialSupply } from "../../../src/protocol/loans.ts";
import { openOutbound } from "../../../src/protocol/outbound/open.ts";
import { credentialKind, CredentialSpec } from "../../../src/resources/credential.ts";
import type { Kind } from "../../../src/resources/kind.ts";
import { sandboxKind, SandboxSpec, type Sandbox } from "../../../src/resources/sandbox.ts";
import { sessionKind, SessionSpec, type Session } from "../../../src/resources/session.ts";
import { signInKind } from "../../../src/resources/sign-in.ts";
import { openEmbeddedCoordination } from "../../../src/storage/coordination/embedded.ts";
import { Mirror } from "../../../src/storage/store/mirror.ts";
import { openSqliteStore } from "../../../src/storage/store/sqlite/sqlite-store.ts";
import type { ResourceStore } from "../../../src/storage/store/store.ts";
import { ManualClock } from "../../support/manual-clock.ts";
import { startMockHosts } from "../../support/mock-hosts.ts";
import { oidcHost, resourceHost, startOidc, type OidcOptions } from "../../support/oidc.ts";
import { scratchStorage } from "../../support/storage.ts";

export const namespace = "default";
export const eventually = <T>(read: () => T) => expect.poll(read, { interval: 2, timeout: 20_000 });

/** A manual clock that also drives `Date.now`, which the provider reads. That stays near the time of real files. */
export function sharedClock(clock = new ManualClock()) {
  const offsetMs = Math.floor(Date.now() / 1000) * 1000 - clock.now();
  const now = vi.spyOn(Date, "now").mockImplementation(() => clock.now() + offsetMs);
  onTestFinished(() => now.mockRestore());
  return { clock, pass: (ms: number) => clock.advance(ms) };
}

/**
 * Both sides of sign-ins on a real store, key and provider, with a credential `mail`. The test plays the rest of the
 * controller, and the desk's pauses are skipped.
 */
export async function startHarness(oidcOptions: OidcOptions = {}) {
  const hosts = await startMockHosts([oidcHost, resourceHost]);
  onTestFinished(hosts.stop);
  const oidc = await startOidc(hosts, oidcOptions);
  const { clock, pass } = sharedClock();
  const { keys } = await scratchStorage();
  const store = openSqliteStore(":memory:", clock);
  onTestFinished(() => store.close());
  const log: string[] = [];
  const logger = pino({ level: "debug" }, { write: (line: string) => log.push(line) });
  const coordination = openEmbeddedCoordination(clock);
  const events = openEventLog(coordination, logger);
  const settings: { publicUrl?: string } = { publicUrl: "https://space.test" };
  const options = {
    ...{
      store,
      clock,
      sealer: openSealer(keys, store),
      outbound: openOutbound(hosts.settings),
      signingKey: randomBytes(32),
    },
    clientSecretOf: () => Promise.resolve(oidc.clientSecret),
    publicUrl: () => settings.publicUrl,
  };
  const hasty = { now: () => clock.now(), after: (_: number, action: () => void) => (setImmediate(action), () => {}) };
  const newDesk = () => new SignInDesk({ ...options, clock: hasty, coordination, events });

  const read = async <Spec, Status>(kind: Kind<Spec, Status>, name: string) =>
    (await store.get(kind, { namespace, name })) ?? expect.unreachable(`${name} is gone`);
  const addCredential = (name: string, oauth: object = oidc.client) =>
    store.create(credentialKind, {
      metadata: { namespace, name },
      spec: CredentialSpec.parse({ hosts: [resourceHost], oauth }),
    });
  await addCredential("mail");

  /** `lent` has what each sandbox was last lent, by name, as the changes that it announced left it. */
  async function lead(through: ResourceStore = store) {
    const watching = new AbortController();
    const { signal } = watching;
    const [credentials, sessions, sandboxes] = await Promise.all([
      Mirror.open(store, credentialKind, signal),
      Mirror.open(store, sessionKind, signal),
      Mirror.open(store, sandboxKind, signal),
    ]);
    const signIns = await startSignIns({
      ...options,
      store: through,
      credentials,
      sessions,
      sandboxes,
      logger,
      signal,
    });
    const lent = new Map<string, CredentialSupply | undefined>();
    const node = { isReachable: true };
    async function lend(sandbox: Sandbox) {
      const credential = credentials.get({ namespace, name: "mail" });
      const supply = credential && (await signIns.supply(credential, sandbox));
      lent.set(sandbox.metadata.name, supply);
      if (supply && node.isReachable) signIns.lent({ [sandbox.metadata.uid]: [{ name: "mail", hosts: [], supply }] });
      return supply;
    }
    signIns.subscribe((sandbox) => void lend(sandbox));
    sandboxes.subscribe(({ name }, sandbox) => void (sandbox?.status.placement ? lend(sandbox) : lent.delete(name)));
    const stop = () => (watching.abort(), signIns.stop());
    onTestFinished(stop);
    return { signIns, lent, node, stop, ask: async (name: string) => lend(await read(sandboxKind, name)) };
  }

  /** A sandbox on a node: the session's, under the same name, or else a plain one. */
  async function place(name: string, session?: Session, phase: "Running" | "Starting" = "Running") {
    const binding = session && { name, uid: session.metadata.uid, run: 1, intervalSeconds: 0, idleSeconds: 0 };
    const spec = SandboxSpec.parse({ credentials: ["mail"], session: binding });
    const sandbox = await store.create(sandboxKind, { metadata: { namespace, name }, spec });
    const placement = { node: "one", engine: "qemu", isolation: "Emulated" } as const;
    return store.updateStatus(sandboxKind, { ...sandbox, status: { ...sandbox.status, phase, placement } });
  }
  const addSession = (name: string) =>
    store.create(sessionKind, { metadata: { namespace, name }, spec: SessionSpec.parse({ credentials: ["mail"] }) });

  const shown = (error: unknown) => pageFor(error) ?? Promise.reject(error);
  // Each step goes to a new replica.
  const begin = (url: string) =>
    newDesk()
      .flow.begin(new URL(url).searchParams.get("token") ?? "")
      .catch(shown);
  function finish(url: string, signal = new AbortController().signal): Promise<Page> {
    const { pathname, searchParams } = new URL(url);
    const [tenant = "", credential = ""] = pathname.split("/").slice(-2);
    return newDesk().flow.finish({ tenant, credential }, searchParams, signal).catch(shown);
  }
  async function authorize(url: string, person?: Parameters<typeof oidc.authorize>[1]) {
    const begun = await begin(url);
    return oidc.authorize("location" in begun ? begun.location : expect.unreachable(begun.title), person);
  }
  const desk = newDesk();
  const urlOf = async (name: string, kind: "Session" | "Sandbox" = "Session") =>
    (await desk.list(kind, { namespace, name }))[0]?.url ?? expect.unreachable(`${name} has no sign-in URL`);

  return {
    ...{ store, clock, pass, hosts, oidc, log, events, settings, options, desk },
    ...{ read, addCredential, addSession, place, lead, begin, authorize, finish, urlOf },
    /** A running session. */
    async run(name: string) {
      const session = await addSession(name);
      await place(name, session);
      return session;
    },
    signIn: async (name: string, account?: string) => finish(await authorize(await urlOf(name), { account })),
    signOut: (name: string) => desk.signOut("Session", { namespace, name }, "mail", new AbortController().signal),
    accountOf: (supply?: CredentialSupply) => oidc.accountOf(supply?.state === "ready" ? supply.value : ""),
    remove: (kind: Kind, name: string) => store.delete(kind, { namespace, name }),
    stored: async () => (await store.list(signInKind)).items,
  };
}
