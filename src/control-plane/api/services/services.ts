import { z } from "zod";
import type { GuestLocator } from "../../../protocol/guest.ts";
import type { NodeLocator } from "../../../protocol/node-control.ts";
import { apiKeyKind, ApiKeySpec, KeyName } from "../../../resources/api-key.ts";
import type { Clock } from "../../../resources/clock.ts";
import type { Isolation } from "../../../resources/isolation.ts";
import type { Kind } from "../../../resources/kind.ts";
import { nodeKind, type SandboxNode } from "../../../resources/node.ts";
import { SessionBody } from "../../../resources/rest-sessions.ts";
import { TenantBody } from "../../../resources/rest-tenants.ts";
import { identity, SandboxBody, TemplateBody } from "../../../resources/rest.ts";
import { sandboxKind, vmFinalizer } from "../../../resources/sandbox.ts";
import { historyFinalizer, sessionKind } from "../../../resources/session.ts";
import { templateKind } from "../../../resources/template.ts";
import { tenantKind } from "../../../resources/tenant.ts";
import type { Coordination } from "../../../storage/coordination/coordination.ts";
import type { Repository } from "../../../storage/snapshots/repository.ts";
import { Mirror } from "../../../storage/store/mirror.ts";
import type { ListOptions, Page, ResourceStore } from "../../../storage/store/store.ts";
import { KeyLapses } from "../key-lapses.ts";
import { Keyring } from "../keyring.ts";
import { Admission } from "./admission.ts";
import { Cache } from "./cache.ts";
import { Collection, type CollectionOptions } from "./collection.ts";
import { Keys } from "./keys.ts";
import { Sandboxes } from "./sandboxes.ts";
import { Creation } from "./sessions/creation.ts";
import { History } from "./sessions/history.ts";
import { Lifecycle } from "./sessions/lifecycle.ts";
import type { SessionObjects } from "./sessions/pursue.ts";
import { Visits } from "./sessions/visits.ts";
import { Templates } from "./templates.ts";
import { Tenants, type TenantDefaults } from "./tenants.ts";

export interface ServiceOptions {
  store: ResourceStore;
  /** It must not fail. See `failOpen`. */
  coordination: Coordination;
  guests: GuestLocator;
  nodes: NodeLocator;
  repository: Repository;
  clock: Clock;
  defaultIsolation: Isolation;
  tenantDefaults: TenantDefaults;
}

/** What the API can do, in no particular protocol. */
export interface Services {
  keyring: Keyring;
  keyLapses: KeyLapses;
  keys: Keys;
  tenants: Tenants;
  sandboxes: Sandboxes;
  sessions: { objects: SessionObjects; creation: Creation; lifecycle: Lifecycle; history: History; visits: Visits };
  templates: Templates;
  listNodes: (options: ListOptions) => Promise<Page<SandboxNode>>;
}

const StoredKeyBody = z.strictObject({ name: KeyName, labels: identity.labels, ...ApiKeySpec.shape });

/** Settles once every mirror is whole. They follow the store until `signal` aborts. */
export async function openServices(options: ServiceOptions, signal: AbortSignal): Promise<Services> {
  const { store, coordination, guests, nodes, repository, clock, defaultIsolation, tenantDefaults } = options;
  async function open<Spec extends object, Status>(kind: Kind<Spec, Status>, rest: CollectionOptions<Spec>) {
    return new Collection(new Cache(kind, await Mirror.open(store, kind, signal), store, coordination), clock, rest);
  }
  const [nodeMirror, keyObjects, tenantObjects, templates, sandboxes, sessions] = await Promise.all([
    Mirror.open(store, nodeKind, signal),
    open(apiKeyKind, { noun: "key", body: StoredKeyBody }),
    open(tenantKind, { noun: "tenant", body: TenantBody }),
    open(templateKind, { noun: "template", body: TemplateBody }),
    // Set from the first, the finalizer saves the controller a write before it can place the sandbox.
    open(sandboxKind, { noun: "sandbox", body: SandboxBody, finalizers: [vmFinalizer] }),
    open(sessionKind, { noun: "session", body: SessionBody, finalizers: [historyFinalizer] }),
  ]);

  // Keys go first, so that nothing new is made behind the sweep. A session would replace a sandbox that went before it.
  const tenants: Tenants = new Tenants(tenantObjects, tenantDefaults, [
    (tenant, ended) => keys.revokeAllOf(tenant, ended),
    (tenant, ended) => templates.deleteAll(tenant, ended),
    (tenant, ended) => sessions.deleteAll(tenant, ended),
    (tenant, ended) => sandboxes.deleteAll(tenant, ended),
  ]);
  const keys = new Keys(keyObjects, tenants, clock);
  const admission = new Admission(store, templates.cache.mirror, nodeMirror, defaultIsolation);
  const history = new History(sessions, repository, nodes);
  return {
    keyring: new Keyring(keyObjects.cache, clock),
    keyLapses: new KeyLapses(keyObjects.cache, clock),
    keys,
    tenants,
    sandboxes: new Sandboxes(sandboxes, admission, tenants, guests),
    sessions: {
      objects: sessions,
      creation: new Creation(sessions, history, admission, tenants),
      lifecycle: new Lifecycle(sessions),
      history,
      visits: new Visits(sessions, sandboxes, nodes, guests),
    },
    templates: new Templates(templates),
    listNodes: (page) => store.list(nodeKind, page),
  };
}
