import type { Logger } from "pino";
import { z } from "zod";
import type { Clock } from "../../../resources/clock.ts";
import { hasCode, SpaceError } from "../../../resources/errors.ts";
import { apiVersion, type Kind, type ObjectKey, type Resource } from "../../../resources/kind.ts";
import { kinds } from "../../../resources/kinds.ts";
import type { ListOptions, NewResource, Preconditions, ResourceStore } from "../store.ts";
import { ApiServer } from "./api-server.ts";
import { Collection } from "./collection.ts";
import { loadCluster } from "./credentials.ts";
import { Watch } from "./watch.ts";

export interface KubernetesStoreOptions {
  /** A file. Absent: the usual lookup, which ends at the pod's service account. */
  kubeconfig?: string | undefined;
  logger: Logger;
  clock: Clock;
}

/** The store as custom resources. It fails at once if the cluster is out of reach, or lacks the CRDs. */
export async function openKubernetesStore({
  kubeconfig,
  logger,
  clock,
}: KubernetesStoreOptions): Promise<ResourceStore> {
  const server = new ApiServer(loadCluster(kubeconfig), clock);
  try {
    await requireCrds(server);
  } catch (error) {
    await server.close();
    throw error;
  }
  return new KubernetesStore(server, logger, clock);
}

const Discovery = z.object({ resources: z.array(z.object({ name: z.string() })) }).optional();

async function requireCrds(server: ApiServer): Promise<void> {
  const served = Discovery.parse(await server.call({ method: "GET", path: `/apis/${apiVersion}` }).catch(ifNotFound));
  const missing = kinds.filter(({ plural }) => !served?.resources.some(({ name }) => name === plural));
  if (missing.length === 0) return;
  const names = missing.map(({ kind }) => kind).join(", ");
  throw new SpaceError("setup_failed", `The cluster has no CRD for ${names}. Run \`kubectl apply -f crds/\`.`);
}

function ifNotFound(error: unknown): undefined {
  if (hasCode(error, "not_found")) return undefined;
  throw error;
}

class KubernetesStore implements ResourceStore {
  private readonly closing = new AbortController();

  constructor(
    private readonly server: ApiServer,
    private readonly logger: Logger,
    private readonly clock: Clock,
  ) {}

  async get<Spec, Status>(kind: Kind<Spec, Status>, key: ObjectKey) {
    const collection = this.collection(kind);
    const read = async () => collection.read(await this.server.call({ method: "GET", path: collection.pathOf(key) }));
    return read().catch(ifNotFound);
  }

  async list<Spec, Status>(kind: Kind<Spec, Status>, options: ListOptions = {}) {
    const collection = this.collection(kind);
    const { items, next } = await collection.page(options);
    return { items: items.flatMap((raw) => collection.readOrSkip(raw) ?? []), next };
  }

  async create<Spec, Status>(kind: Kind<Spec, Status>, { metadata, spec }: NewResource<Spec>) {
    const path = this.collection(kind).path(metadata.namespace);
    return this.write(kind, "POST", path, { apiVersion, kind: kind.kind, metadata, spec });
  }

  async update<Spec, Status>(kind: Kind<Spec, Status>, object: Resource<Spec, Status>) {
    return this.write(kind, "PUT", this.collection(kind).pathOf(object.metadata), object);
  }

  async updateStatus<Spec, Status>(kind: Kind<Spec, Status>, object: Resource<Spec, Status>) {
    return this.write(kind, "PUT", `${this.collection(kind).pathOf(object.metadata)}/status`, object);
  }

  async delete(kind: Kind, key: ObjectKey, { uid, resourceVersion }: Preconditions = {}) {
    const body = { preconditions: { uid, resourceVersion }, propagationPolicy: "Background" };
    await this.server.call({ method: "DELETE", path: this.collection(kind).pathOf(key), body });
  }

  watch<Spec, Status>(kind: Kind<Spec, Status>, signal: AbortSignal) {
    return new Watch(this.collection(kind), this.clock, AbortSignal.any([signal, this.closing.signal])).changes();
  }

  async close() {
    this.closing.abort();
    await this.server.close();
  }

  private async write<Spec, Status>(kind: Kind<Spec, Status>, method: "POST" | "PUT", path: string, body: object) {
    // By default the server drops, in silence, the fields that an outdated CRD does not know.
    const query = { fieldValidation: "Strict" };
    return this.collection(kind).read(await this.server.call({ method, path, query, body }));
  }

  private collection<Spec, Status>(kind: Kind<Spec, Status>): Collection<Spec, Status> {
    return new Collection(this.server, kind, this.logger);
  }
}
