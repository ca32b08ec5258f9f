import {
  ForkReply,
  SessionReply,
  SnapshotList,
  type ForkBody,
  type RestoreBody,
  type SessionBody,
  type SessionPatch,
  type SnapshotBody,
} from "../../resources/rest-sessions.ts";
import { SnapshotInfo } from "../../resources/snapshot.ts";
import { Collection, repeatably, type RepeatOptions } from "./collection.ts";
import type { CallOptions, Request, Transport } from "./transport.ts";

const longestPage = 1000;

/** Each call settles when its work is done. */
export class Sessions extends Collection<SessionBody, SessionPatch, SessionReply> {
  constructor(transport: Transport) {
    super(transport, "/v1/sessions", SessionReply);
  }

  /** Stores a durable snapshot and frees the VM. If that fails, the session goes on running. */
  pause(name: string, options?: CallOptions): Promise<SessionReply> {
    return this.transport.json(this.post(name, "pause", undefined, options), SessionReply);
  }

  resume(name: string, options?: CallOptions): Promise<SessionReply> {
    return this.transport.json(this.post(name, "resume", undefined, options), SessionReply);
  }

  /** With no point in time, it forks the state now. */
  async fork(name: string, body: ForkBody = {}, options?: RepeatOptions): Promise<SessionReply[]> {
    return (await this.transport.json(this.post(name, "fork", body, options), ForkReply)).items;
  }

  /** Rewinds it. What came later stays in its history. */
  restore(name: string, point: RestoreBody, options?: RepeatOptions): Promise<SessionReply> {
    return this.transport.json(this.post(name, "restore", point, options), SessionReply);
  }

  /** Snapshots it now. */
  snapshot(name: string, body: SnapshotBody = {}, options?: RepeatOptions): Promise<SnapshotInfo> {
    return this.transport.json(this.post(name, "snapshots", body, options), SnapshotInfo);
  }

  /** Newest first: all of them, or the first `limit`. */
  async snapshots(name: string, options: CallOptions & { limit?: number | undefined } = {}): Promise<SnapshotInfo[]> {
    const { limit = Infinity, signal } = options;
    const path = `${this.pathOf(name)}/snapshots`;
    const all: SnapshotInfo[] = [];
    let after: string | undefined;
    do {
      const query = { limit: Math.min(limit - all.length, longestPage), after };
      const page = await this.transport.json({ method: "GET", path, query, signal }, SnapshotList);
      all.push(...page.items);
      after = page.next ?? undefined;
    } while (after !== undefined && all.length < limit);
    return all;
  }

  getSnapshot(name: string, id: string, options?: CallOptions): Promise<SnapshotInfo> {
    return this.transport.json({ method: "GET", path: this.snapshotPath(name, id), ...options }, SnapshotInfo);
  }

  deleteSnapshot(name: string, id: string, options?: CallOptions): Promise<void> {
    return this.transport.perform({ method: "DELETE", path: this.snapshotPath(name, id), ...options });
  }

  private post(name: string, action: string, json: unknown, options: RepeatOptions = {}): Request {
    return { method: "POST", path: `${this.pathOf(name)}/${action}`, json, ...repeatably(options) };
  }

  private snapshotPath(name: string, id: string): string {
    return `${this.pathOf(name)}/snapshots/${encodeURIComponent(id)}`;
  }
}
