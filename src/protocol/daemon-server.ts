import { performServerHandshake } from "node:http2";
import { SpaceError } from "../resources/errors.ts";
import type { Daemon } from "./guest.ts";
import { GuestLink } from "./link/guest-link.ts";
import { sessionOptions } from "./rpc/messages.ts";
import { serveCalls, type Dispatch } from "./rpc/server.ts";

/** The guest's end of the link, serving `daemon` in every epoch. */
export function serveDaemon(daemon: Daemon): GuestLink {
  const isMethod = (name: string): name is keyof Daemon => Object.hasOwn(daemon, name);
  const dispatch: Dispatch = (method, params, call) => {
    if (isMethod(method)) return daemon[method](params, call);
    throw new SpaceError("invalid_request", `This sandbox's daemon is too old to know "${method}". Start a new one.`);
  };
  return new GuestLink(({ hostCalls }) => serveCalls(performServerHandshake(hostCalls, sessionOptions), dispatch));
}
