import type { z } from "zod";
import { ProcessInfo, type ProcessRequest, type Signal, type TerminalSize } from "../../resources/process.ts";
import { ProcessList } from "../../resources/rest-guest.ts";
import { followOutput, type Output, type OutputOptions } from "./output.ts";
import type { Terminal } from "./terminal.ts";
import type { Bytes, CallOptions, Transport } from "./transport.ts";

export class Processes {
  constructor(
    private readonly transport: Transport,
    private readonly path: string,
  ) {}

  start(request: z.input<typeof ProcessRequest>, options?: CallOptions): Promise<ProcessInfo> {
    return this.transport.json({ method: "POST", path: this.path, json: request, ...options }, ProcessInfo);
  }

  async list(options?: CallOptions): Promise<ProcessInfo[]> {
    return (await this.transport.json({ method: "GET", path: this.path, ...options }, ProcessList)).items;
  }

  get(id: string, options?: CallOptions): Promise<ProcessInfo> {
    return this.transport.json({ method: "GET", path: this.pathOf(id), ...options }, ProcessInfo);
  }

  /** Settles when the process has exited. */
  wait(id: string, options?: CallOptions): Promise<ProcessInfo> {
    return this.transport.json({ method: "POST", path: `${this.pathOf(id)}/wait`, ...options }, ProcessInfo);
  }

  /** Its output with no gap or repeat, across broken connections. The last item is its exit. */
  output(id: string, options: OutputOptions = {}): AsyncGenerator<Output> {
    return followOutput(this.transport, `${this.pathOf(id)}/output`, options);
  }

  /** Settles when all is written. `close` then sends end-of-file. */
  writeStdin(id: string, bytes: Bytes, { close, signal }: CallOptions & { close?: boolean } = {}): Promise<void> {
    return this.transport.perform({
      method: "POST",
      path: `${this.pathOf(id)}/stdin`,
      query: { close },
      bytes,
      signal,
    });
  }

  /** Signals its process group. `SIGKILL` reaches all that it started. */
  signal(id: string, signal: Signal, options?: CallOptions): Promise<void> {
    return this.transport.perform({ method: "POST", path: `${this.pathOf(id)}/signal`, json: { signal }, ...options });
  }

  resize(id: string, size: TerminalSize, options?: CallOptions): Promise<void> {
    return this.transport.perform({ method: "POST", path: `${this.pathOf(id)}/resize`, json: size, ...options });
  }

  /** Attaches to a process that was started with `pty`. */
  async terminal(id: string): Promise<Terminal> {
    // Few callers need the WebSocket library, so the rest are spared loading it.
    const { openTerminal } = await import("./terminal.ts");
    return openTerminal(this.transport, `${this.pathOf(id)}/terminal`);
  }

  private pathOf(id: string): string {
    return `${this.path}/${encodeURIComponent(id)}`;
  }
}
