import { TenantReply, type TenantBody, type TenantPatch } from "../../resources/rest-tenants.ts";
import {
  NodeReply,
  SandboxReply,
  TemplateReply,
  type SandboxBody,
  type SandboxPatch,
  type TemplateBody,
  type TemplatePatch,
} from "../../resources/rest.ts";
import { Collection, ReadonlyCollection } from "./collection.ts";
import { GuestClient } from "./guest-client.ts";
import { Keys } from "./keys.ts";
import { Transport, type Endpoint } from "./transport.ts";

/** The REST API. Every failure of the platform is a `SpaceError`; a command that fails is a result. */
export class SpaceClient {
  readonly sandboxes: Collection<SandboxBody, SandboxPatch, SandboxReply>;
  readonly templates: Collection<TemplateBody, TemplatePatch, TemplateReply>;
  readonly keys: Keys;
  readonly tenants: Collection<TenantBody, TenantPatch, TenantReply>;
  readonly nodes: ReadonlyCollection<NodeReply>;
  readonly #transport: Transport;

  constructor(endpoint: Endpoint) {
    this.#transport = new Transport(endpoint);
    this.sandboxes = new Collection(this.#transport, "/v1/sandboxes", SandboxReply);
    this.templates = new Collection(this.#transport, "/v1/templates", TemplateReply);
    this.keys = new Keys(this.#transport);
    this.tenants = new Collection(this.#transport, "/v1/tenants", TenantReply);
    this.nodes = new ReadonlyCollection(this.#transport, "/v1/nodes", NodeReply);
  }

  /** The commands and files of a sandbox. It makes no request. */
  sandbox(name: string): GuestClient {
    return new GuestClient(this.#transport, `/v1/sandboxes/${encodeURIComponent(name)}`);
  }
}
