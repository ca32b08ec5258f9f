import { createHash } from "node:crypto";
import { Readable } from "node:stream";
import { EventOutbox } from "../../../src/node/agent/event-outbox.ts";
import type { Loans, NodeControl } from "../../../src/protocol/node-control.ts";
import { SpaceError } from "../../../src/resources/errors.ts";
import type { Sandbox, Transition } from "../../../src/resources/sandbox.ts";
import type { SnapshotCause } from "../../../src/resources/snapshot.ts";
import { pageBytes, type Repository, type SnapshotWriter } from "../../../src/storage/snapshots/repository.ts";

export const fakeFormat = "fake-1";

const image = Buffer.from("image");
const digest = createHash("sha256").update(image).digest("hex");
const images = { kernel: digest, initramfs: digest, tools: digest, root: digest };

interface FakeVm {
  sandbox: Sandbox;
  writer: SnapshotWriter;
}

/** What a node does for sessions, with no VM: each snapshot is one page, in the real repository. */
export class FakeSessionHost implements NodeControl {
  /** While it is set, a suspension fails with it. */
  suspendFailure: { code: string; message: string } | undefined;
  /** A suspension waits for it. */
  beforeSuspend: Promise<unknown> = Promise.resolve();
  /** The uid of each session that was given a VM while it had one. */
  readonly doubled: string[] = [];
  /** By the uid of the sandbox. */
  readonly vms = new Map<string, FakeVm>();
  readonly outbox = new EventOutbox();
  lent: Loans | undefined;
  private commits: Promise<unknown> = Promise.resolve();

  constructor(private readonly repository: Repository) {}

  readonly takeEvents = this.outbox.takeEvents;

  async lend(loans: Loans) {
    this.lent = loans;
    return { nowMs: Date.now() };
  }

  async touch({ sandboxUid }: { sandboxUid: string }) {
    this.vmOf(sandboxUid);
    return {};
  }

  async snapshot({ sandboxUid, label }: { sandboxUid: string; label?: string | undefined }) {
    return (await this.commit(this.vmOf(sandboxUid), "Manual", label)).info;
  }

  async start(sandbox: Sandbox): Promise<void> {
    const { metadata, spec } = sandbox;
    if (!spec.session || this.vms.has(metadata.uid)) return;
    const { uid, run } = spec.session;
    const writer = await this.repository.openWriter({ tenant: metadata.namespace!, uid }, run);
    if ([...this.vms.values()].some((vm) => vm.sandbox.spec.session?.uid === uid)) this.doubled.push(uid);
    this.vms.set(metadata.uid, { sandbox, writer });
  }

  /** What to record of a sandbox that has been asked to suspend, if anything. */
  async suspend({ metadata, spec, status }: Sandbox): Promise<Transition | undefined> {
    const request = spec.session?.suspend;
    if (!request || status.suspendFailure?.requestId === request.requestId) return undefined;
    await this.beforeSuspend;
    if (this.suspendFailure && this.vms.has(metadata.uid)) {
      const suspendFailure = { ...this.suspendFailure, requestId: request.requestId };
      return { reason: "Started", message: "It runs.", suspendFailure };
    }
    await this.end(metadata.uid, request.cause);
    return { reason: "Suspended", message: "It is stored." };
  }

  /** With no `cause`, there is no last snapshot. */
  async end(sandboxUid: string, cause?: SnapshotCause): Promise<void> {
    const vm = this.vms.get(sandboxUid);
    this.vms.delete(sandboxUid);
    if (vm && cause) await this.commit(vm, cause);
  }

  private vmOf(sandboxUid: string): FakeVm {
    const vm = this.vms.get(sandboxUid);
    if (vm) return vm;
    throw new SpaceError("not_running", "It has no VM.");
  }

  private commit({ sandbox, writer }: FakeVm, cause: SnapshotCause, label?: string) {
    const file = { sizeBytes: pageBytes, runs: [{ offset: 0, data: Buffer.alloc(pageBytes, String(Math.random())) }] };
    const size = sandbox.status.size!;
    const needs = { engine: "qemu", vmmVersion: "0", cpu: "fake", format: fakeFormat, size, images } as const;
    const content = { needs, defaults: { user: "user", env: {} }, changes: { state: file, memory: file, disk: file } };
    const commit = async () => {
      await this.repository.images.ensure(digest, () => Readable.from([image]));
      return writer.commit({ ...content, takenMs: Date.now(), cause, label }, new AbortController().signal);
    };
    const committed = this.commits.then(commit, commit);
    this.commits = committed;
    return committed;
  }
}
