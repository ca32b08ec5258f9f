import { closeSync, openSync } from "node:fs";
import { z } from "zod";

// Commands find the local server through a Unix socket in its home. A pid or a port on file can outlive the server and
// come to name a stranger; a socket that answers is the server itself. It speaks in lines:
//
//   server: a Greeting, once it is ready. It is not idle for as long as the connection stays open.
//   client: "stop", or "retire" to stop it only if it is otherwise idle.
//   server: "busy" if it will not retire. Otherwise the connection closes when its process has ended.
//   server: after "stop", "unsaved NAME..." if it could not store those sessions.
//
// Commands of one release meet servers of another, so add to this and change none of it.

export const Greeting = z.object({ url: z.string(), apiKey: z.string(), build: z.string(), pid: z.int() });
export type Greeting = z.infer<typeof Greeting>;

export type ControlRequest = "stop" | "retire";

/** A socket's path may hold only 107 bytes, so it is reached through a descriptor of the home, however deep that is. */
export function openSocketPath(home: string): { path: string; close(): void } {
  const folder = openSync(home, "r");
  return { path: `/proc/self/fd/${folder}/control.sock`, close: () => closeSync(folder) };
}
