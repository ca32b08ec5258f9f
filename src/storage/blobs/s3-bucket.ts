import { setMaxListeners } from "node:events";
import { CreateBucketCommand, HeadBucketCommand, PutObjectCommand, type S3Client } from "@aws-sdk/client-s3";
import { SpaceError } from "../../resources/errors.ts";
import { connect, failure, statusOf, type S3Options } from "./s3-client.ts";

/** No blob's name has an underscore. */
const probeName = "_conditional-write-probe";
const mostConflicts = 5;
/** For all the tries of one call, and its body. */
const callMs = 120_000;

type Send<T> = (client: S3Client, limit: { abortSignal: AbortSignal }) => Promise<T>;

/** Calls to one bucket, which is made and vetted as soon as its server answers. */
export class Bucket {
  readonly writesAreSafe = untilItWorks(() => this.probeConditionalWrites());
  private readonly bucketExists = untilItWorks(() => this.makeBucket());
  private readonly client: S3Client;
  private readonly closing = new AbortController();

  constructor(private readonly options: S3Options) {
    this.client = connect(options);
    setMaxListeners(0, this.closing.signal);
    // A head start, so that the first write does not pay for it. That write reports any failure.
    this.writesAreSafe().catch(() => undefined);
  }

  close(): void {
    this.closing.abort();
    this.client.destroy();
  }

  putIfAbsent(name: string, bytes: Uint8Array): Promise<boolean> {
    return this.call(`write ${name}`, async (client, limit) => {
      for (let tries = 1; ; tries++) {
        try {
          await client.send(new PutObjectCommand({ ...this.locate(name), Body: bytes, IfNoneMatch: "*" }), limit);
          return true;
        } catch (error) {
          if (statusOf(error) === 412) return false;
          // A rival's write is in flight, and may yet fail.
          if (statusOf(error) !== 409 || tries === mostConflicts) throw error;
        }
      }
    });
  }

  /** Fencing and data keys rest on create-only writes, and some servers accept the condition and ignore it. */
  private async probeConditionalWrites(): Promise<void> {
    const write = () => this.putIfAbsent(probeName, Buffer.from("SPACE tests conditional writes on this object.\n"));
    if (!(await write()) || !(await write())) return;
    const message = `The server of the bucket ${this.options.bucket} ignores If-None-Match, so nothing is stored there. Use one that supports conditional writes.`;
    throw new SpaceError("unavailable", message);
  }

  private async makeBucket(): Promise<void> {
    const { bucket: Bucket, createBucket } = this.options;
    if (!createBucket) return;
    await this.limited(async (client, limit) => {
      const exists = () => client.send(new HeadBucketCommand({ Bucket }), limit).then(Boolean, () => false);
      if (await exists()) return;
      await client.send(new CreateBucketCommand({ Bucket }), limit).catch(async (error: unknown) => {
        if (!(await exists())) throw error;
      });
    });
  }

  async call<T>(action: string, send: Send<T>): Promise<T> {
    try {
      await this.bucketExists();
      return await this.limited(send);
    } catch (error) {
      throw failure(`Could not ${action} in the bucket ${this.options.bucket}`, error);
    }
  }

  private async limited<T>(send: Send<T>): Promise<T> {
    const end = new AbortController();
    const abort = () => end.abort();
    const timer = setTimeout(abort, callMs);
    this.closing.signal.addEventListener("abort", abort);
    try {
      this.closing.signal.throwIfAborted();
      return await send(this.client, { abortSignal: end.signal });
    } finally {
      clearTimeout(timer);
      this.closing.signal.removeEventListener("abort", abort);
    }
  }

  locate(name: string) {
    return { Bucket: this.options.bucket, Key: this.options.prefix + name };
  }
}

/** Callers share one attempt. A success is kept, and after a failure the next caller tries again. */
function untilItWorks(attempt: () => Promise<void>): () => Promise<void> {
  let current: Promise<void> | undefined;
  return () =>
    (current ??= attempt().catch((error: unknown) => {
      current = undefined;
      throw error;
    }));
}
