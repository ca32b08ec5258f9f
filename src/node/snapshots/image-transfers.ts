import type { ImageStore, Snapshot } from "../../storage/snapshots/repository.ts";
import type { Supervisor } from "../supervisor/contract.ts";
import { unending, unlessAborted } from "./waiting.ts";

/** The digests of the images that it takes to restore a snapshot. */
export function imagesOf({ info: { needs, diskOnly } }: Snapshot): string[] {
  return diskOnly ? [needs.images.root] : Object.values(needs.images);
}

/** Moves guest images between the node and the repository. All who need one at the same time share its transfer. */
export class ImageTransfers {
  private readonly underWay = new Map<string, Promise<void>>();

  constructor(
    private readonly supervisor: Supervisor,
    private readonly store: ImageStore,
  ) {}

  /** The repository is asked each time, since it may have collected an image that nothing needed. */
  upload(digests: string[], signal: AbortSignal): Promise<void> {
    return this.each("up", digests, signal, (digest) => this.store.ensure(digest, () => this.read(digest)));
  }

  download(digests: string[], signal: AbortSignal): Promise<void> {
    return this.each("down", digests, signal, async (digest) => {
      if ((await this.supervisor.hasImage({ digest }, unending())).present) return;
      await this.supervisor.addImage({ digest }, { ...unending(), body: this.store.read(digest) });
    });
  }

  private async each(way: string, digests: string[], signal: AbortSignal, move: (digest: string) => Promise<void>) {
    const transfers = digests.map((digest) => {
      const key = `${way}/${digest}`;
      const transfer = this.underWay.get(key) ?? move(digest).finally(() => this.underWay.delete(key));
      this.underWay.set(key, transfer);
      return transfer;
    });
    await unlessAborted(Promise.all(transfers), signal);
  }

  private async *read(digest: string): AsyncGenerator<Buffer> {
    for await (const { data } of (await this.supervisor.readImage({ digest }, unending())).items) yield data;
  }
}
