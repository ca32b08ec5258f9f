import type { z } from "zod";
import { ExecResult, type ExecRequest } from "../../resources/process.ts";
import { Events } from "./events.ts";
import { Files } from "./files.ts";
import { Ports } from "./ports.ts";
import { Processes } from "./processes.ts";
import { SignIns } from "./sign-ins.ts";
import type { CallOptions, Transport } from "./transport.ts";

/** What can be done inside one guest, and what has happened to it. */
export class GuestClient {
  readonly processes: Processes;
  readonly files: Files;
  readonly ports: Ports;
  readonly events: Events;
  readonly signIns: SignIns;

  constructor(
    private readonly transport: Transport,
    private readonly path: string,
    readonly kind: "sandbox" | "session",
  ) {
    this.processes = new Processes(transport, `${path}/processes`);
    this.files = new Files(transport, `${path}/files`);
    this.ports = new Ports(transport, `${path}/ports`);
    this.events = new Events(transport, `${path}/events`);
    this.signIns = new SignIns(transport, `${path}/sign-ins`);
  }

  /** Runs a command to its end. An abort kills it. */
  exec(request: z.input<typeof ExecRequest>, options?: CallOptions): Promise<ExecResult> {
    return this.transport.json({ method: "POST", path: `${this.path}/exec`, json: request, ...options }, ExecResult);
  }
}
