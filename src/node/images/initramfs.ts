import { copyFile, mkdir, readFile, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { run } from "../host/run.ts";
import type { Recipe } from "./artifacts.ts";
import { compilerFlags } from "./sources.ts";

/** In the order of their dependencies. */
const modules = [
  ...["virtio_ring", "virtio", "virtio_mmio", "virtio_blk", "virtio_console"],
  ...["libcrc32c", "erofs", "overlay"],
];

/** `initramfs.cpio`: the guest's init, and the drivers that it needs to reach its drives and its link. */
export async function initramfsRecipe(packageRoot: string, kernelDirectory: string): Promise<Recipe> {
  const source = join(packageRoot, "src/guest/native/init.c");
  return {
    name: "initramfs",
    title: "Compiling the guest's init",
    inputs: [await readFile(source), modules, basename(kernelDirectory)],
    async build(directory) {
      const root = join(directory, "root");
      await mkdir(join(root, "modules"), { recursive: true });
      await run("gcc", [...compilerFlags, "-static", "-o", join(root, "init"), source]);
      const names = ["init", "modules"];
      for (const [index, module] of modules.entries()) {
        const name = `modules/${String(index).padStart(2, "0")}-${module}.ko`;
        await copyFile(join(kernelDirectory, "modules", `${module}.ko`), join(root, name));
        names.push(name);
      }
      const flags = ["--create", "--format=newc", "--owner=0:0", "-O", "../initramfs.cpio"];
      await run("cpio", flags, { cwd: root, input: names.join("\n") });
      await rm(root, { recursive: true });
    },
  };
}
