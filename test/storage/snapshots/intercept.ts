import { SpaceError } from "../../../src/resources/errors.ts";
import type { BlobStore } from "../../../src/storage/blobs/blobs.ts";
import { World } from "./world.ts";

export interface BlobCall {
  /** `next` is one more name of a listing. */
  op: "get" | "put" | "create" | "delete" | "list" | "next" | "folders";
  name: string;
}

type Interceptor = <Result>(call: BlobCall, proceed: () => Promise<Result>) => Promise<Result>;

export const isWrite = ({ op }: BlobCall) => op === "put" || op === "create" || op === "delete";
export const outage = () => new SpaceError("unavailable", "The test has cut the store off.");

/** Another process on the same store, whose every call passes through `around`, once that is set. */
export class Intercepted extends World {
  around: Interceptor | undefined;

  constructor({ blobs, clock }: World) {
    const through: Interceptor = (call, proceed) => (this.around ? this.around(call, proceed) : proceed());
    super(intercept(blobs, through), clock);
  }

  async calls(work: () => Promise<unknown>): Promise<BlobCall[]> {
    const calls: BlobCall[] = [];
    this.around = (call, proceed) => (calls.push(call), proceed());
    await work();
    return calls;
  }

  /** Its `nth` write fails, having landed or not, and so does every call after it. False if `work` wrote less. */
  async crashAt(nth: number, lands: boolean, work: () => Promise<unknown>): Promise<boolean> {
    let writes = 0;
    this.around = async (call, proceed) => {
      if (writes >= nth) throw outage();
      if (!isWrite(call) || ++writes < nth) return proceed();
      if (lands) await proceed();
      throw outage();
    };
    await work().catch((error: unknown) => {
      if (writes < nth) throw error;
    });
    this.around = undefined;
    return writes >= nth;
  }

  /** Runs `work` up to its `nth` call that matches, or to its end. `finish` lets it go on. */
  async stallAt<Result>(nth: number, work: () => Promise<Result>, matches: (call: BlobCall) => boolean = () => true) {
    let calls = 0;
    let resume = () => {};
    const resumed = new Promise<void>((resolve) => (resume = resolve));
    const reached = new Promise<boolean>((resolve) => {
      this.around = async (call, proceed) => {
        if (matches(call)) calls++;
        if (calls >= nth) await (resolve(true), resumed);
        return proceed();
      };
    });
    const working = work();
    const ended = () => false;
    const stalled = await Promise.race([reached, working.then(ended, ended)]);
    return { stalled, finish: () => (resume(), working) };
  }
}

function intercept(blobs: BlobStore, around: Interceptor): BlobStore {
  return {
    get: (name, range) => around({ op: "get", name }, () => blobs.get(name, range)),
    put: (name, bytes) => around({ op: "put", name }, () => blobs.put(name, bytes)),
    create: (name, bytes) => around({ op: "create", name }, () => blobs.create(name, bytes)),
    delete: (name) => around({ op: "delete", name }, () => blobs.delete(name)),
    folders: (name) => around({ op: "folders", name }, () => blobs.folders(name)),
    async *list(listing) {
      const infos = await around({ op: "list", name: listing.prefix }, async () => blobs.list(listing));
      for await (const info of infos) yield await around({ op: "next", name: info.name }, async () => info);
    },
    close: () => blobs.close(),
  };
}
