import { z } from "zod";
import { sleep } from "../../resources/clock.ts";
import type { Change } from "../store/store.ts";
import type { Kubernetes } from "./client.ts";
import { listPage, RawObject, type Selection } from "./objects.ts";
import { refusal } from "./refusal.ts";

export interface Feed<R> extends Selection {
  /** Undefined for an object that cannot be read. */
  read(raw: RawObject): R | undefined;
}

const WatchEvent = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["ADDED", "MODIFIED", "DELETED"]), object: RawObject }),
  z.object({ type: z.literal("BOOKMARK"), object: z.object({ metadata: z.object({ resourceVersion: z.string() }) }) }),
  z.object({ type: z.literal("ERROR"), object: z.looseObject({ code: z.int() }) }),
]);

/** A quiet watch looks the same as a dead one. So the server is asked to end each, and one that outlives that is dead. */
const watchSeconds = 30;
const stalledAfterMs = (watchSeconds + 10) * 1000;
/** A watch that the server ends sooner than this counts as a failure, or reconnecting could spin. */
const shortestWatchMs = 1000;
const firstRetryMs = 250;
const longestRetryMs = 15_000;
const pageSize = 500;

/** Lists, then watches from there. After any failure it backs off and lists again, which is right whatever was missed. */
export class Watch<R> {
  /** The last readable state of each object, by uid. One that turns unreadable keeps it, and does not seem deleted. */
  private known = new Map<string, R>();
  private version = "";

  constructor(
    private readonly kube: Kubernetes,
    private readonly feed: Feed<R>,
    private readonly signal: AbortSignal,
  ) {}

  async *changes(): AsyncGenerator<Change<R>> {
    for (let failures = 0; ; failures++) {
      try {
        yield { type: "reset", items: await this.listAll() };
        while (true) {
          yield* this.watchOnce();
          failures = 0;
        }
      } catch (err) {
        if (this.signal.aborted) return;
        this.kube.logger.warn(
          { err, path: this.feed.path, failures: failures + 1 },
          "lost a watch, and will list again",
        );
        await this.backOff(failures);
      }
    }
  }

  private async listAll(): Promise<R[]> {
    const found = new Map<string, R>();
    let after: string | undefined;
    do {
      const page = await listPage(this.kube, this.feed, { limit: pageSize, after }, this.signal);
      for (const raw of page.items) {
        const object = this.feed.read(raw) ?? this.known.get(raw.metadata.uid);
        if (object) found.set(raw.metadata.uid, object);
      }
      this.version = page.version;
      after = page.next;
    } while (after);
    this.known = found;
    return [...found.values()];
  }

  private async *watchOnce(): AsyncGenerator<Change<R>> {
    this.signal.throwIfAborted();
    const startedMs = this.kube.clock.now();
    const connection = new AbortController();
    const hangUp = () => connection.abort();
    const cancelDeadline = this.kube.clock.after(stalledAfterMs, () =>
      connection.abort(new Error("The watch stalled.")),
    );
    this.signal.addEventListener("abort", hangUp);
    try {
      const events = this.kube.stream({
        method: "GET",
        path: this.feed.path,
        query: {
          ...this.feed.selectors,
          watch: 1,
          allowWatchBookmarks: 1,
          resourceVersion: this.version,
          timeoutSeconds: watchSeconds,
        },
        signal: connection.signal,
      });
      for await (const event of events) {
        const change = this.apply(WatchEvent.parse(event));
        if (change) yield change;
      }
    } finally {
      cancelDeadline();
      this.signal.removeEventListener("abort", hangUp);
    }
    if (this.kube.clock.now() - startedMs < shortestWatchMs) throw new Error("The API server ended the watch at once.");
  }

  private apply(event: z.infer<typeof WatchEvent>): Change<R> | undefined {
    if (event.type === "ERROR") throw refusal(event.object.code, event.object);
    this.version = event.object.metadata.resourceVersion;
    if (event.type === "BOOKMARK") return undefined;

    const { uid } = event.object.metadata;
    const object = this.feed.read(event.object);
    if (event.type === "DELETED") {
      const last = object ?? this.known.get(uid);
      this.known.delete(uid);
      return last && { type: "removed", object: last };
    }
    if (object) this.known.set(uid, object);
    return object && { type: "put", object };
  }

  /** With jitter, so that an API server which has just restarted is not met by every watcher at once. */
  private backOff(failures: number): Promise<void> {
    const delayMs = Math.min(firstRetryMs * 2 ** failures, longestRetryMs) * (0.5 + Math.random() / 2);
    return sleep(this.kube.clock, delayMs, this.signal);
  }
}
