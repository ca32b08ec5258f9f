import { once } from "node:events";
import { closeSync, constants, fstatSync, openSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { errnoOf } from "../../resources/errors.ts";

const O_PATH = 0o10000000;
const retryMs = 3;

/**
 * Connects to a socket that a VMM made in its jail, waiting for it to appear.
 *
 * It goes through a descriptor for two reasons. A VMM that has been taken over could leave a link there to any socket
 * of the host. And a socket's address holds only 107 bytes, which a deep SPACE_HOME exceeds.
 */
export async function connectIntoJail(path: string, signal: AbortSignal): Promise<Socket> {
  for (;;) {
    signal.throwIfAborted();
    let fd: number | undefined;
    try {
      fd = openSync(path, O_PATH | constants.O_NOFOLLOW);
      if (!fstatSync(fd).isSocket()) throw new Error(`${path} is not a socket.`);
      const socket = connect(`/proc/self/fd/${fd}`);
      await once(socket, "connect");
      // Whoever uses the socket learns of its failure from `close`.
      return socket.on("error", () => undefined);
    } catch (error) {
      if (!["ENOENT", "ECONNREFUSED", "EAGAIN"].includes(errnoOf(error) ?? "")) throw error;
    } finally {
      if (fd !== undefined) closeSync(fd);
    }
    await sleep(retryMs);
  }
}
