import { connect, type ClientHttp2Session } from "node:http2";
import { SpaceError, toError, type ErrorCode } from "../resources/errors.ts";
import { daemonReplies, type Daemon } from "./guest.ts";
import { HostLink, type Dial } from "./link/host-link.ts";
import { connectService } from "./rpc/client.ts";
import { sessionOptions } from "./rpc/messages.ts";

/** A guest must not be able to pose as the platform, by claiming that a key is wrong or that its sandbox is gone. */
const guestCodes = new Set<ErrorCode>([
  ...(["invalid_request", "too_large", "guest_exhausted", "disk_full", "permission_denied", "unknown_user"] as const),
  ...(["invalid_cwd", "process_not_found", "process_exited", "stdin_closed"] as const),
  ...(["invalid_cursor", "cursor_expired", "invalid_path", "invalid_range", "invalid_archive"] as const),
  ...(["file_not_found", "file_exists", "not_a_file", "not_a_directory", "directory_not_empty"] as const),
]);

/** The node's side of one epoch with a guest's daemon. Calls can be made at once, and wait for the guest. */
export class DaemonClient {
  readonly daemon: Daemon;
  private readonly link: HostLink;
  private readonly session: ClientHttp2Session;

  constructor(dial: Dial) {
    this.link = new HostLink(dial);
    this.session = connect("http://guest", { ...sessionOptions, createConnection: () => this.link.epoch.hostCalls });
    const broken = new SpaceError("guest_fault", "The guest broke the protocol of its link.");
    this.session.on("close", () => this.close(broken)).on("goaway", () => this.close(broken));
    this.daemon = connectService<Daemon>(this.session, daemonReplies, {
      mayRaise: (code) => guestCodes.has(code),
      whyLost: () => (this.ended.aborted ? toError(this.ended.reason) : broken),
      mostCalls: 256,
    });
  }

  /** Aborts when no call can succeed any more, with the reason. */
  get ended(): AbortSignal {
    return this.link.ended;
  }

  /** Calls `answered` when the daemon's event loop has shown that it turns. It takes none of the limited calls. */
  probe(answered: () => void): void {
    if (this.session.destroyed) return;
    this.session.ping((error) => {
      if (!error) answered();
    });
  }

  /** Open and later calls fail with `reason`. */
  close(reason: Error): void {
    this.link.close(reason);
    this.session.destroy();
  }
}
