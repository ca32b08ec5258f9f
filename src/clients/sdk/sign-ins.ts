import { SignInList, type SignInReply } from "../../resources/sign-in.ts";
import type { CallOptions, Transport } from "./transport.ts";

/** The accounts that people have connected to a sandbox or a session. */
export class SignIns {
  constructor(
    private readonly transport: Transport,
    private readonly path: string,
  ) {}

  /** One for each of its OAuth credentials, with a URL if nobody has signed in. */
  async list(options?: CallOptions): Promise<SignInReply[]> {
    return (await this.transport.json({ method: "GET", path: this.path, ...options }, SignInList)).items;
  }

  /** Forks that share the sign-in keep it. */
  signOut(credential: string, options?: CallOptions): Promise<void> {
    const path = `${this.path}/${encodeURIComponent(credential)}`;
    return this.transport.perform({ method: "DELETE", path, ...options });
  }
}
