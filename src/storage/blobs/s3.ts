import {
  DeleteObjectCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  type ListObjectsV2CommandInput,
} from "@aws-sdk/client-s3";
import { toError } from "../../resources/errors.ts";
import type { BlobInfo, BlobListing, BlobStore } from "./blobs.ts";
import { checkedName, checkedPrefix, isSegment } from "./names.ts";
import { Bucket } from "./s3-bucket.ts";
import { statusOf, type S3Options } from "./s3-client.ts";

/** It does not wait for the server. Each call fails as `unavailable` until that is up. */
export function openS3Blobs(options: S3Options): BlobStore {
  return new S3Blobs(new Bucket(options), options.prefix);
}

const pageSize = 1000;

class S3Blobs implements BlobStore {
  constructor(
    private readonly bucket: Bucket,
    private readonly prefix: string,
  ) {}

  async get(name: string, range?: { offset: number; length: number }): Promise<Buffer | undefined> {
    // HTTP has no empty range.
    const Range = range && `bytes=${range.offset}-${range.offset + Math.max(range.length, 1) - 1}`;
    const command = new GetObjectCommand({ ...this.bucket.locate(checkedName(name)), Range });
    return this.bucket.call(`read ${name}`, async (client, limit) => {
      try {
        const { Body, ContentRange } = await client.send(command, limit);
        if (!Body) throw new Error("the reply has no body");
        const bytes = await Body.transformToByteArray();
        const all = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
        // A server may ignore a range, and send the whole.
        return range ? all.subarray(ContentRange ? 0 : range.offset).subarray(0, range.length) : all;
      } catch (error) {
        if (toError(error).name === "NoSuchKey") return undefined;
        if (statusOf(error) === 416) return Buffer.alloc(0);
        throw error;
      }
    });
  }

  async put(name: string, bytes: Uint8Array): Promise<void> {
    const command = new PutObjectCommand({ ...this.bucket.locate(checkedName(name)), Body: bytes });
    await this.bucket.writesAreSafe();
    await this.bucket.call(`write ${name}`, (client, limit) => client.send(command, limit));
  }

  async create(name: string, bytes: Uint8Array): Promise<boolean> {
    checkedName(name);
    await this.bucket.writesAreSafe();
    return this.bucket.putIfAbsent(name, bytes);
  }

  async delete(name: string): Promise<void> {
    const command = new DeleteObjectCommand(this.bucket.locate(checkedName(name)));
    await this.bucket.call(`delete ${name}`, (client, limit) => client.send(command, limit));
  }

  async *list({ prefix, after, limit = Infinity }: BlobListing): AsyncIterable<BlobInfo> {
    let left = limit;
    if (left <= 0) return;
    const StartAfter = after === undefined ? undefined : this.prefix + after;
    for await (const { Contents = [] } of this.pages(prefix, { StartAfter, MaxKeys: Math.min(limit, pageSize) })) {
      for (const { Key = "", Size = 0, LastModified } of Contents) {
        const name = Key.slice(this.prefix.length);
        if (!name.split("/").every(isSegment)) continue;
        // What has no time counts as new, so that it is never collected for its age.
        yield { name, sizeBytes: Size, modifiedMs: LastModified?.getTime() ?? Infinity };
        if (--left === 0) return;
      }
    }
  }

  async folders(prefix: string): Promise<string[]> {
    const start = this.prefix.length + prefix.length;
    const names = [];
    for await (const { CommonPrefixes = [] } of this.pages(prefix, { Delimiter: "/" })) {
      names.push(...CommonPrefixes.map(({ Prefix = "" }) => Prefix.slice(start, -1)));
    }
    return names.filter(isSegment);
  }

  close(): void {
    this.bucket.close();
  }

  private async *pages(prefix: string, query: Partial<ListObjectsV2CommandInput>) {
    const { Bucket, Key: Prefix } = this.bucket.locate(checkedPrefix(prefix));
    let ContinuationToken: string | undefined;
    do {
      const command = new ListObjectsV2Command({ ...query, Bucket, Prefix, ContinuationToken });
      const page = await this.bucket.call(`list ${prefix}`, (client, limit) => client.send(command, limit));
      yield page;
      ContinuationToken = page.IsTruncated ? page.NextContinuationToken : undefined;
    } while (ContinuationToken);
  }
}
