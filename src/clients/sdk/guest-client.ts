import type { z } from "zod";
import { ExecResult, type ExecRequest } from "../../resources/process.ts";
import { Files } from "./files.ts";
import { Processes } from "./processes.ts";
import type { CallOptions, Transport } from "./transport.ts";

/** What can be done inside one running guest. */
export class GuestClient {
  readonly processes: Processes;
  readonly files: Files;

  constructor(
    private readonly transport: Transport,
    private readonly path: string,
    readonly kind: "sandbox" | "session",
  ) {
    this.processes = new Processes(transport, `${path}/processes`);
    this.files = new Files(transport, `${path}/files`);
  }

  /** Runs a command to its end. An abort kills it. */
  exec(request: z.input<typeof ExecRequest>, options?: CallOptions): Promise<ExecResult> {
    return this.transport.json({ method: "POST", path: `${this.path}/exec`, json: request, ...options }, ExecResult);
  }
}
