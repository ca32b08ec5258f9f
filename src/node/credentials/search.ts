import type { Transform } from "node:stream";
import type { Coding } from "./codings.ts";
import { Expansion } from "./expansion.ts";
import { Masker, type Masks } from "./masks.ts";

/** Decodes a body only to look for secrets in it. */
export class Search {
  state: "clean" | "found" | "undecodable" = "clean";
  readonly expansion = new Expansion();
  private decoder: Transform | undefined;
  private readonly masker: Masker;

  constructor(
    private readonly coding: Coding,
    masks: Masks,
    private readonly owned: (transform: Transform) => Transform,
  ) {
    this.masker = new Masker(masks);
  }

  async feed(chunk: Buffer): Promise<void> {
    this.expansion.codedBytes += chunk.length;
    const decoder = (this.decoder ??= this.open(chunk[0] ?? 0));
    if (decoder.destroyed) return;
    await new Promise<void>((resolve) => {
      const finish = () => {
        decoder.off("close", finish);
        resolve();
      };
      decoder.on("close", finish).write(chunk, finish);
    });
    this.expansion.check();
    if (this.masker.hasFound) this.state = "found";
    else if (decoder.errored) this.state = "undecodable";
  }

  close(): void {
    this.decoder?.destroy();
  }

  private open(first: number): Transform {
    const decoder = this.owned(this.coding.decoder(first));
    return decoder
      .on("error", () => decoder.destroy())
      .on("data", (plain: Buffer) => {
        this.expansion.plainBytes += plain.length;
        this.masker.push(plain);
        if (this.expansion.isTooGreat) decoder.destroy();
      });
  }
}
