import { z } from "zod";
import { Exit } from "../resources/process.ts";
import { daemonReplies, type Guest } from "./guest.ts";
import { sessionOptions } from "./rpc/messages.ts";
import type { Replies } from "./rpc/service.ts";

// The API reaches a sandbox by calling its node, over HTTP/2 with mutual TLS. The calls are those of `Guest`, each
// with one more param: `sandboxUid`.

/** In PEM. Both ends trust the installation's own CA, and no other. */
export interface TlsIdentity {
  cert: string;
  key: string;
  ca: string;
}

/** The name in every node's certificate. That one is only a server's, so one node cannot call another. */
export const nodeServerName = "node.space.internal";

/** The name in the API's certificate. An authority that the operator supplies may have signed other clients too. */
export const apiClientName = "api.space.internal";

/** One session carries the streams of every sandbox on a node. */
export const nodeSessionOptions = { ...sessionOptions, maxSessionMemory: 2048, minVersion: "TLSv1.3" as const };

const { ping, configure, advanceClock, flush, run, ...passedOn } = daemonReplies;
const byteCount = z.int().min(0);

export const guestReplies: Replies<Guest> = {
  ...passedOn,
  exec: {
    value: Exit.extend({ stdout: z.string(), stderr: z.string(), stdoutBytes: byteCount, stderrBytes: byteCount }),
  },
};

export function isGuestMethod(name: string): name is keyof Guest {
  return Object.hasOwn(guestReplies, name);
}
