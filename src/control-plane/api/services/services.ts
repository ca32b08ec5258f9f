import { z } from "zod";
import type { GuestLocator } from "../../../protocol/guest.ts";
import { apiKeyKind, ApiKeySpec, KeyName } from "../../../resources/api-key.ts";
import type { Clock } from "../../../resources/clock.ts";
import type { Isolation } from "../../../resources/isolation.ts";
import type { Kind } from "../../../resources/kind.ts";
import { nodeKind, type SandboxNode } from "../../../resources/node.ts";
import { TenantBody } from "../../../resources/rest-tenants.ts";
import { identity, SandboxBody, TemplateBody } from "../../../resources/rest.ts";
import { sandboxKind, vmFinalizer } from "../../../resources/sandbox.ts";
import { templateKind } from "../../../resources/template.ts";
import { tenantKind } from "../../../resources/tenant.ts";
import type { Coordination } from "../../../storage/coordination/coordination.ts";
import { Mirror } from "../../../storage/store/mirror.ts";
import type { ListOptions, Page, ResourceStore } from "../../../storage/store/store.ts";
import { KeyLapses } from "../key-lapses.ts";
import { Keyring } from "../keyring.ts";
import { Admission } from "./admission.ts";
import { Cache } from "./cache.ts";
import { Collection, type CollectionOptions } from "./collection.ts";
import { Keys } from "./keys.ts";
import { Sandboxes } from "./sandboxes.ts";
import { Templates } from "./templates.ts";
import { Tenants, type TenantDefaults } from "./tenants.ts";

export interface ServiceOptions {
  store: ResourceStore;
  /** It must not fail. See `failOpen`. */
  coordination: Coordination;
  guests: GuestLocator;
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
  templates: Templates;
  listNodes: (options: ListOptions) => Promise<Page<SandboxNode>>;
}

const StoredKeyBody = z.strictObject({ name: KeyName, labels: identity.labels, ...ApiKeySpec.shape });

/** Settles once every mirror is whole. They follow the store until `signal` aborts. */
export async function openServices(options: ServiceOptions, signal: AbortSignal): Promise<Services> {
  const { store, coordination, guests, clock, defaultIsolation, tenantDefaults } = options;
  async function open<Spec extends object, Status>(kind: Kind<Spec, Status>, rest: CollectionOptions<Spec>) {
    return new Collection(new Cache(kind, await Mirror.open(store, kind, signal), store, coordination), clock, rest);
  }
  const [nodes, keyObjects, tenantObjects, templates, sandboxes] = await Promise.all([
    Mirror.open(store, nodeKind, signal),
    open(apiKeyKind, { noun: "key", body: StoredKeyBody }),
    open(tenantKind, { noun: "tenant", body: TenantBody }),
    open(templateKind, { noun: "template", body: TemplateBody }),
    // Set from the first, the finalizer saves the controller a write before it can place the sandbox.
    open(sandboxKind, { noun: "sandbox", body: SandboxBody, finalizers: [vmFinalizer] }),
  ]);

  // Keys go first, so that nothing new is made behind the sweep.
  const tenants: Tenants = new Tenants(tenantObjects, tenantDefaults, [
    (tenant, ended) => keys.revokeAllOf(tenant, ended),
    (tenant, ended) => templates.deleteAll(tenant, ended),
    (tenant, ended) => sandboxes.deleteAll(tenant, ended),
  ]);
  const keys = new Keys(keyObjects, tenants, clock);
  const admission = new Admission(store, templates.cache.mirror, nodes, defaultIsolation);
  return {
    keyring: new Keyring(keyObjects.cache, clock),
    keyLapses: new KeyLapses(keyObjects.cache, clock),
    keys,
    tenants,
    sandboxes: new Sandboxes(sandboxes, admission, tenants, guests),
    templates: new Templates(templates),
    listNodes: (page) => store.list(nodeKind, page),
  };
}
