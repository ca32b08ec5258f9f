import type { Socket } from "node:net";
import { z } from "zod";

const Reply = z.object({
  id: z.int(),
  return: z.unknown().optional(),
  error: z.object({ desc: z.string() }).optional(),
});

const longestLine = 1024 * 1024;

/** A client of QEMU's monitor. Commands fail when the socket closes, which it does if QEMU talks nonsense. */
export class Qmp {
  private readonly pending = new Map<number, (reply: z.infer<typeof Reply>) => void>();
  private nextId = 0;

  static async open(socket: Socket): Promise<Qmp> {
    const qmp = new Qmp(socket);
    await qmp.execute("qmp_capabilities");
    return qmp;
  }

  private constructor(private readonly socket: Socket) {
    let partial = "";
    socket.setEncoding("utf8").on("data", (text: string) => {
      const lines = (partial + text).split("\n");
      partial = lines.pop() ?? "";
      try {
        if (partial.length > longestLine) socket.destroy();
        else for (const line of lines) this.accept(JSON.parse(line));
      } catch {
        socket.destroy();
      }
    });
    socket.on("close", () => {
      for (const id of this.pending.keys()) this.hangUp(id);
    });
  }

  execute(command: string, args: object = {}): Promise<unknown> {
    const id = this.nextId++;
    return new Promise((resolve, reject) => {
      this.pending.set(id, (reply) => {
        if (reply.error) reject(new Error(`QEMU's ${command} failed: ${reply.error.desc}.`));
        else resolve(reply.return);
      });
      if (this.socket.destroyed) this.hangUp(id);
      else this.socket.write(`${JSON.stringify({ execute: command, arguments: args, id })}\n`);
    });
  }

  /** The greeting and events have no id, and are of no use here. */
  private accept(message: unknown): void {
    const { data: reply } = Reply.safeParse(message);
    if (!reply) return;
    this.pending.get(reply.id)?.(reply);
    this.pending.delete(reply.id);
  }

  private hangUp(id: number): void {
    this.accept({ id, error: { desc: "the monitor closed" } });
  }
}
