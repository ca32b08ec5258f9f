import { readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { SpaceError } from "../../resources/errors.ts";
import { run } from "../host/run.ts";
import type { Recipe } from "./artifacts.ts";
import { bootstrap, suite } from "./debian.ts";

/** `vmlinux`, and all of its modules in one flat `modules/`: Debian's stock cloud kernel. */
export function kernelRecipe(mirror: string | undefined): Recipe {
  return {
    name: "kernel",
    title: "Fetching the guest kernel",
    inputs: [suite, process.arch],
    async build(directory, detail) {
      if (process.arch !== "x64") {
        throw new SpaceError("setup_failed", `Guest images can be built only on x86-64, and this is ${process.arch}.`);
      }
      const archive = join(directory, "kernel.tar");
      await bootstrap(archive, ["--variant=extract", "--include=linux-image-cloud-amd64"], mirror, detail);
      const flatten = ["--transform=s|.*/vmlinuz-.*|vmlinuz|", "--transform=s|.*/|modules/|"];
      await run("tar", ["-xf", archive, "--no-same-owner", ...flatten, "--wildcards", "./boot/vmlinuz-*", "*.ko"], {
        cwd: directory,
      });
      await writeFile(join(directory, "vmlinux"), await unpack(await readFile(join(directory, "vmlinuz"))));
      await rm(archive);
    },
  };
}

/** The ELF kernel inside a bzImage. Firecracker needs it, and an emulated CPU is spared the decompression. */
function unpack(bzImage: Buffer): Promise<Buffer> {
  // The offsets are those of the x86 boot protocol. The payload ends with four bytes that give its unpacked size.
  const start = (bzImage.readUInt8(0x1f1) + 1) * 512 + bzImage.readUInt32LE(0x248);
  const payload = bzImage.subarray(start, start + bzImage.readUInt32LE(0x24c) - 4);
  return run(payload.readUInt8(0) === 0xfd ? "xz" : "lz4", ["-dc"], { input: payload });
}
