import type { Clock } from "../../resources/clock.ts";
import type { Isolation } from "../../resources/isolation.ts";
import type { ObjectKey } from "../../resources/kind.ts";
import type { SandboxNode } from "../../resources/node.ts";
import type { Sandbox } from "../../resources/sandbox.ts";
import type { Template } from "../../resources/template.ts";
import type { Quotas, Tenant } from "../../resources/tenant.ts";
import type { Mirror } from "../../storage/store/mirror.ts";
import type { ResourceStore } from "../../storage/store/store.ts";
import type { Overcommit } from "../placement.ts";
import type { Ledger } from "./ledger.ts";
import type { Machines } from "./machines.ts";

/** What reconcilers read and write. */
export interface World {
  store: ResourceStore;
  clock: Clock;
  sandboxes: Mirror<Sandbox>;
  templates: Mirror<Template>;
  tenants: Mirror<Tenant>;
  nodes: Mirror<SandboxNode>;
  ledger: Ledger;
  machines: Machines;
  defaultIsolation: Isolation;
  defaultQuotas: Quotas;
  overcommit: Overcommit;
}

/** Brings one object to its spec, from what the mirrors show now. Safe to run twice. A throw means "try again". */
export type Reconciler = (key: ObjectKey) => Promise<void>;
