import type { GuestLocator } from "../../../protocol/guest.ts";
import { apiKeyKind } from "../../../resources/api-key.ts";
import type { Clock } from "../../../resources/clock.ts";
import type { Isolation } from "../../../resources/isolation.ts";
import { nodeKind, type SandboxNode } from "../../../resources/node.ts";
import { SandboxBody, TemplateBody } from "../../../resources/rest.ts";
import { sandboxKind, vmFinalizer } from "../../../resources/sandbox.ts";
import { templateKind } from "../../../resources/template.ts";
import { Mirror } from "../../../storage/store/mirror.ts";
import type { ListOptions, Page, ResourceStore } from "../../../storage/store/store.ts";
import { Keyring } from "../api-keys.ts";
import { Admission } from "./admission.ts";
import { Collection } from "./collection.ts";
import { Sandboxes } from "./sandboxes.ts";
import { Templates } from "./templates.ts";

export interface ServiceOptions {
  store: ResourceStore;
  guests: GuestLocator;
  clock: Clock;
  defaultIsolation: Isolation;
}

/** What the API can do, in no particular protocol. */
export interface Services {
  keyring: Keyring;
  sandboxes: Sandboxes;
  templates: Templates;
  listNodes: (options: ListOptions) => Promise<Page<SandboxNode>>;
}

/** Settles once every mirror is whole. They follow the store until `signal` aborts. */
export async function openServices(options: ServiceOptions, signal: AbortSignal): Promise<Services> {
  const { store, guests, clock, defaultIsolation } = options;
  const [keyMirror, nodeMirror, sandboxMirror, templateMirror] = await Promise.all([
    Mirror.open(store, apiKeyKind, signal),
    Mirror.open(store, nodeKind, signal),
    Mirror.open(store, sandboxKind, signal),
    Mirror.open(store, templateKind, signal),
  ]);
  const templates = new Collection({
    kind: templateKind,
    noun: "template",
    body: TemplateBody,
    mirror: templateMirror,
    store,
    clock,
  });
  const sandboxes = new Collection({
    kind: sandboxKind,
    noun: "sandbox",
    body: SandboxBody,
    // Set from the first, it saves the controller a write before it can place the sandbox.
    finalizers: [vmFinalizer],
    mirror: sandboxMirror,
    store,
    clock,
  });
  const admission = new Admission(store, templateMirror, nodeMirror, defaultIsolation);
  return {
    keyring: new Keyring(keyMirror),
    sandboxes: new Sandboxes(sandboxes, admission, guests),
    templates: new Templates(templates),
    listNodes: (page) => store.list(nodeKind, page),
  };
}
