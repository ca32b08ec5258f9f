import { once } from "node:events";
import type { Duplex } from "node:stream";
import { SpaceError, toError } from "../../resources/errors.ts";
import type { Destination } from "../../resources/network.ts";
import {
  decodeDestination,
  encodeDestination,
  encodeFlowFrame,
  FlowFrameReader,
  FlowFrameType,
  type FlowFrame,
} from "./flow-frames.ts";
import { Flow, type Carrier } from "./flow.ts";

/** That each end may have opened. */
export const mostFlows = 1024;
/** What all flows together may add to their first windows. */
const sharedWindowBytes = 8 * 1024 * 1024;
/** Data waits in its flow, so only answers to an end that asks and never reads can pile up this far. */
const longestBacklog = 512 * 1024;

/** It must confirm the flow or destroy it. */
export type Answer = (to: Destination, flow: Flow) => void;

/** The TCP connections of one epoch, in both directions, over one channel. The other end is not trusted. */
export class Flows implements Carrier {
  private readonly ours = new Map<number, Flow>();
  private readonly theirs = new Map<number, Flow>();
  private readonly unanswered = new Map<Flow, Destination>();
  private readonly blocked = new Set<Flow>();
  private spareBytes = sharedWindowBytes;
  private answer: Answer | undefined;
  private ending: Error | undefined;
  /** The host's ids are odd, and the guest's even. */
  private lastId: number;

  constructor(
    private readonly channel: Duplex,
    side: "host" | "guest",
    private readonly onFault: (error: Error) => void,
  ) {
    this.lastId = side === "host" ? 1 : 0;
    const reader = new FlowFrameReader();
    channel.on("data", (chunk: Buffer) => {
      for (const frame of reader.read(chunk)) if (!this.ending && !this.accept(frame)) this.fault();
    });
    channel.on("drain", () => {
      for (const flow of [...this.blocked]) {
        if (channel.writableNeedDrain) return;
        this.blocked.delete(flow);
        flow.flush();
      }
    });
  }

  /** Settles when the other end has confirmed it. Fails with `reset` if that refuses. */
  async open(to: Destination, signal?: AbortSignal): Promise<Flow> {
    signal?.throwIfAborted();
    if (this.ending) throw this.ending;
    if (this.ours.size >= mostFlows) {
      throw new SpaceError("guest_exhausted", `${mostFlows} connections are open already. Close some, then try again.`);
    }
    do this.lastId = (this.lastId + 2) % 2 ** 32;
    while (this.ours.has(this.lastId));
    const flow = new Flow(this.lastId, this);
    this.ours.set(flow.id, flow);
    const abort = () => flow.destroy(toError(signal?.reason));
    signal?.addEventListener("abort", abort);
    flow.once("close", () => signal?.removeEventListener("abort", abort));
    this.send(FlowFrameType.open, flow.id, encodeDestination(to));
    await once(flow, "connect");
    return flow;
  }

  /** Until this is called, the flows that the other end opens wait. */
  serve(answer: Answer): void {
    this.answer = answer;
    for (const [flow, to] of this.unanswered) answer(to, flow);
    this.unanswered.clear();
  }

  /** Open and later flows fail with `reason`. */
  close(reason: Error): void {
    this.ending ??= reason;
    for (const flow of [...this.ours.values(), ...this.theirs.values()]) flow.destroy(this.ending);
  }

  send(type: number, id: number, payload?: Buffer): void {
    const { channel } = this;
    if (this.ending || channel.destroyed) return;
    if (!channel.writableCorked) {
      channel.cork();
      process.nextTick(() => channel.uncork());
    }
    channel.write(encodeFlowFrame(type, id, payload));
    if (channel.writableLength > longestBacklog) this.fault();
  }

  hasRoomFor(flow: Flow): boolean {
    if (this.channel.writableNeedDrain) this.blocked.add(flow);
    return !this.channel.writableNeedDrain;
  }

  borrow(bytes: number): number {
    const lent = Math.min(bytes, this.spareBytes);
    this.spareBytes -= lent;
    return lent;
  }

  release(flow: Flow, borrowedBytes: number): void {
    this.spareBytes += borrowedBytes;
    this.tableOf(flow.id).delete(flow.id);
    this.unanswered.delete(flow);
    this.blocked.delete(flow);
  }

  /** False if the frame breaks the protocol. */
  private accept(frame: FlowFrame): boolean {
    const { type, id, payload } = frame;
    if (type < FlowFrameType.open || type > FlowFrameType.reset) return false;
    const table = this.tableOf(id);
    // A frame for no flow has crossed that flow's reset.
    if (type !== FlowFrameType.open) return table.get(id)?.accept(frame) ?? true;
    if (table === this.ours || table.has(id)) return false;

    const to = table.size < mostFlows && decodeDestination(payload);
    if (to) this.admit(to, new Flow(id, this));
    else this.send(FlowFrameType.reset, id);
    return true;
  }

  private admit(to: Destination, flow: Flow): void {
    this.theirs.set(flow.id, flow);
    if (this.answer) this.answer(to, flow);
    else this.unanswered.set(flow, to);
  }

  private tableOf(id: number): Map<number, Flow> {
    return id % 2 === this.lastId % 2 ? this.ours : this.theirs;
  }

  private fault(): void {
    const error = new SpaceError("guest_fault", "The other end of the link broke the protocol of its connections.");
    this.close(error);
    this.onFault(error);
  }
}
