import type { Guest } from "../../../protocol/guest.ts";
import { isStreamed, type Call } from "../../../protocol/rpc/service.ts";
import type { Clock } from "../../../resources/clock.ts";

type Method = (params: never, call: never) => Promise<object>;

/** Says when a session has had no open call for a while. What runs inside the guest does not count. */
export class Idleness {
  private openCalls = 0;
  private lastCallMs: number;
  private limitMs = 0;
  private cancel: (() => void) | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly listener: { onIdle: () => void; onCall: () => void },
  ) {
    this.lastCallMs = clock.now();
  }

  /** 0 is never. The time since the last call counts against the new limit. */
  setLimit(seconds: number): void {
    if (this.limitMs === seconds * 1000) return;
    this.limitMs = seconds * 1000;
    this.arm();
  }

  touch(): void {
    this.lastCallMs = this.clock.now();
    this.arm();
    this.listener.onCall();
  }

  /** The same guest, with each call counted until its reply has ended. */
  watch(guest: Guest): Guest {
    const methods = Object.entries({ ...guest }).map(([name, method]: [string, Method]) => [
      name,
      (params: never, call: never) => this.count(method(params, call), call),
    ]);
    // Each method keeps its type, which `fromEntries` cannot carry over.
    return Object.fromEntries(methods) as Guest;
  }

  private async count(replying: Promise<object>, { signal }: Call): Promise<object> {
    let isOpen = true;
    const close = () => {
      signal.removeEventListener("abort", close);
      if (isOpen) this.openCalls--;
      isOpen = false;
      this.touch();
    };
    this.openCalls++;
    this.touch();
    signal.addEventListener("abort", close);

    const reply = await replying.catch((error: unknown) => {
      close();
      throw error;
    });
    if (isStreamed(reply)) return { ...reply, items: followedBy(reply.items, close) };
    close();
    return reply;
  }

  private arm(): void {
    this.cancel?.();
    if (this.limitMs === 0 || this.openCalls > 0) return;
    this.cancel = this.clock.after(this.lastCallMs + this.limitMs - this.clock.now(), this.listener.onIdle);
  }
}

async function* followedBy<Item>(items: AsyncIterable<Item>, action: () => void): AsyncGenerator<Item> {
  try {
    yield* items;
  } finally {
    action();
  }
}
