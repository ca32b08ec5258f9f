import { SpaceError } from "../../resources/errors.ts";
import { FileEntry, FileList, type FileEvent } from "../../resources/file.ts";
import { WatchStreamEvent } from "../../resources/rest-guest.ts";
import { errorFromProblem } from "./errors.ts";
import { readServerSentEvents } from "./server-sent-events.ts";
import type { Bytes, CallOptions, Transport } from "./transport.ts";

interface OwnerOptions extends CallOptions {
  /** Who owns what is created. By default, the user that commands run as. */
  user?: string | undefined;
}

interface CreateOptions extends OwnerOptions {
  /** Permissions in octal, such as "0644". */
  mode?: string | undefined;
}

interface TreeOptions extends CallOptions {
  recursive?: boolean;
}

/** A guest's files. A relative path starts at the template's workdir. */
export class Files {
  constructor(
    private readonly transport: Transport,
    private readonly base: string,
  ) {}

  /** As in HTTP, a range's `end` is inclusive. */
  read(path: string, { range, signal }: CallOptions & { range?: { start: number; end?: number } } = {}) {
    const headers = range && { range: `bytes=${range.start}-${range.end ?? ""}` };
    return this.transport.stream({ method: "GET", path: this.base, query: { path }, headers, signal });
  }

  /** Makes the parents, and replaces the file only once all of it has arrived. */
  write(path: string, bytes: Bytes, { signal, ...query }: CreateOptions = {}): Promise<FileEntry> {
    return this.transport.json({ method: "PUT", path: this.base, query: { path, ...query }, bytes, signal }, FileEntry);
  }

  remove(path: string, { signal, ...query }: TreeOptions = {}): Promise<void> {
    return this.transport.perform({ method: "DELETE", path: this.base, query: { path, ...query }, signal });
  }

  /** Describes a symbolic link itself. */
  stat(path: string, options?: CallOptions): Promise<FileEntry> {
    return this.transport.json({ method: "GET", path: `${this.base}/stat`, query: { path }, ...options }, FileEntry);
  }

  /** Every page of a directory. */
  async list(path: string, options?: CallOptions): Promise<FileEntry[]> {
    const all: FileEntry[] = [];
    let after: string | undefined;
    do {
      const query = { path, after };
      const page = await this.transport.json({ method: "GET", path: `${this.base}/list`, query, ...options }, FileList);
      all.push(...page.items);
      after = page.next ?? undefined;
    } while (after !== undefined);
    return all;
  }

  mkdir(path: string, { signal, ...rest }: CreateOptions = {}): Promise<FileEntry> {
    const json = { path, ...rest };
    return this.transport.json({ method: "POST", path: `${this.base}/mkdir`, json, signal }, FileEntry);
  }

  move(from: string, to: string, { signal, user }: OwnerOptions = {}): Promise<FileEntry> {
    const json = { from, to, user };
    return this.transport.json({ method: "POST", path: `${this.base}/move`, json, signal }, FileEntry);
  }

  /** Settles once the directory is watched. The events end if it is removed. */
  async watch(path: string, { signal, recursive }: TreeOptions = {}): Promise<AsyncIterable<FileEvent>> {
    const query = { path, recursive };
    return readChanges(await this.transport.stream({ method: "GET", path: `${this.base}/watch`, query, signal }));
  }

  /** A tar archive of a directory's contents, or of one other file under its own name. The guest wrote it: beware. */
  readArchive(path: string, options?: CallOptions): Promise<AsyncIterable<Buffer>> {
    return this.transport.stream({ method: "GET", path: `${this.base}/archive`, query: { path }, ...options });
  }

  /** Unpacks a tar archive into a directory, which is made if need be. */
  writeArchive(path: string, bytes: Bytes, { signal, user }: OwnerOptions = {}): Promise<void> {
    const headers = { "content-type": "application/x-tar" };
    const query = { path, user };
    return this.transport.perform({ method: "PUT", path: `${this.base}/archive`, query, headers, bytes, signal });
  }
}

async function* readChanges(body: AsyncIterable<Buffer>): AsyncGenerator<FileEvent> {
  for await (const received of readServerSentEvents(body)) {
    const sent = WatchStreamEvent.parse(received);
    if (sent.event === "error") throw errorFromProblem(sent.data);
    if (sent.event === "end") return;
    yield sent.data;
  }
  throw new SpaceError("unavailable", "The watch was cut, and changes may have been missed. Watch and list again.");
}
