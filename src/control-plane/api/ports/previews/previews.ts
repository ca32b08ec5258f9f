import type { Guest } from "../../../../protocol/guest.ts";
import type { Clock } from "../../../../resources/clock.ts";
import { timestamp } from "../../../../resources/conditions.ts";
import { SpaceError } from "../../../../resources/errors.ts";
import type { ObjectKey } from "../../../../resources/kind.ts";
import type { PreviewReply } from "../../../../resources/ports.ts";
import type { Coordination } from "../../../../storage/coordination/coordination.ts";
import { longestLagMs } from "../../services/cache.ts";
import type { Sandboxes } from "../../services/sandboxes.ts";
import type { SessionObjects } from "../../services/sessions/pursue.ts";
import type { Visits } from "../../services/sessions/visits.ts";
import { previewUrl, siteOf, type PreviewSettings, type Site } from "./site.ts";
import { previewKeyFrom, readGrant, signGrant, type Grant, type PreviewKind } from "./token.ts";

export interface PreviewOptions {
  /** Without it, no preview can be made. */
  previews?: PreviewSettings | undefined;
  signingKey: Buffer;
  coordination: Coordination;
  clock: Clock;
}

interface Wanted {
  kind: PreviewKind;
  port: number;
  ttlSeconds: number;
}

/** Makes preview URLs, and finds the guest that one leads to. */
export class Previews {
  private readonly key: Buffer;
  /** A token has no room for a name. */
  private readonly keysByUid = new Map<string, ObjectKey>();

  constructor(
    private readonly sandboxes: Sandboxes,
    private readonly sessions: { objects: SessionObjects; visits: Visits },
    private readonly options: PreviewOptions,
  ) {
    this.key = previewKeyFrom(options.signingKey);
    for (const { cache } of [sandboxes.objects, sessions.objects]) {
      cache.mirror.subscribe((_, current, previous) => {
        if (previous) this.keysByUid.delete(previous.metadata.uid);
        if (!current) return;
        const { uid, namespace, name } = current.metadata;
        this.keysByUid.set(uid, { namespace, name });
      });
    }
  }

  get site(): Site | undefined {
    return this.options.previews && siteOf(this.options.previews);
  }

  /** It wakes nothing, and the port need not be open yet. */
  async create(key: ObjectKey, { kind, port, ttlSeconds }: Wanted): Promise<PreviewReply> {
    const { clock, coordination } = this.options;
    const { uid } = (await (kind === "sandbox" ? this.sandboxes : this.sessions).objects.get(key)).metadata;
    const { site } = this;
    if (!site) {
      const remedy = "Ask its operator to set SPACE_PREVIEW_URL, or `previews.url` in the chart.";
      throw new SpaceError("conflict", `This installation has no address for previews. ${remedy}`);
    }
    // For a replica whose mirror has yet to show the object.
    await coordination.set(hintFor(uid), `${key.namespace ?? ""}/${key.name}`, longestLagMs);
    const expiresAtMs = (Math.ceil(clock.now() / 1000) + ttlSeconds) * 1000;
    const token = signGrant(this.key, { kind, uid, port, expiresAtMs });
    return { url: previewUrl(site, token), expiresAt: timestamp(expiresAtMs) };
  }

  /** Costs one HMAC, and reads nothing. */
  verify(token: string): Grant | undefined {
    return readGrant(this.key, token);
  }

  /** Wakes a session that is Idle. */
  async guestOf({ kind, uid }: Grant, signal: AbortSignal): Promise<Guest> {
    const key = this.keysByUid.get(uid) ?? (await this.hinted(uid));
    if (!key) throw new SpaceError("not_found", `The ${kind} has been deleted.`);
    if (kind === "sandbox") return this.sandboxes.guest(key, uid);
    return (await this.sessions.visits.begin(key, signal, uid)).guest;
  }

  private async hinted(uid: string): Promise<ObjectKey | undefined> {
    const [namespace, name] = (await this.options.coordination.get(hintFor(uid)))?.split("/") ?? [];
    return name === undefined ? undefined : { namespace, name };
  }
}

function hintFor(uid: string): string {
  return `preview:${uid}`;
}
