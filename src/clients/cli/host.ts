import type { Finding, Progress } from "../../resources/progress.ts";
import type { SpaceClient } from "../sdk/client.ts";

export interface ListenAddress {
  host: string;
  /** 0 lets the kernel choose. */
  port: number;
}

export interface ServeOptions {
  listen: ListenAddress;
  /** Started by another command: it logs to a file, and leaves when idle. */
  background: boolean;
}

/** What the CLI needs from the machine that it runs on. */
export interface Host {
  /** Of this package. */
  readonly version: string;
  /** One of the environment's variables, for an option that names it. */
  variable(name: string): string | undefined;
  /** A client of the configured server, or of the local one, which is set up and started if need be. */
  connect(progress: Progress): Promise<SpaceClient>;
  /** Runs the local server in this process, and settles once it has shut down. */
  serve(options: ServeOptions, progress: Progress): Promise<void>;
  /** Settles once the local server is gone. False if none was running. */
  stop(): Promise<boolean>;
  /** Settles once the role has ended. */
  runRole(name: string): Promise<void>;
  setUp(progress: Progress): Promise<void>;
  diagnose(): Promise<Finding[]>;
}
