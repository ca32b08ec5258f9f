import { join } from "node:path";
import type { GuestImages } from "../engines/engine.ts";
import type { Artifacts } from "./artifacts.ts";
import { baseImageRecipe } from "./base-image.ts";
import { initramfsRecipe } from "./initramfs.ts";
import { kernelRecipe } from "./kernel.ts";
import { toolsDriveRecipe } from "./tools-drive.ts";

export interface ImageSources {
  packageRoot: string;
  debianMirror: string | undefined;
}

/** What building the images takes. None of it is needed once they are built. */
export const imagePackages = {
  mmdebstrap: "mmdebstrap",
  "debian-archive-keyring": "/usr/share/keyrings/debian-archive-keyring.gpg",
  uidmap: "newuidmap",
  fakeroot: "fakeroot",
  "erofs-utils": "mkfs.erofs",
  cpio: "cpio",
  lz4: "lz4",
  "xz-utils": "xz",
  gcc: "gcc",
  "libc6-dev": "/usr/include/stdio.h",
  "libuv1-dev": "/usr/include/uv.h",
};

/** The recipes of the images, in the order that they must be built, and where each image will then be. */
export async function planImages(artifacts: Artifacts, { packageRoot, debianMirror }: ImageSources) {
  const kernel = kernelRecipe(debianMirror);
  const initramfs = await initramfsRecipe(packageRoot, artifacts.locate(kernel));
  const tools = await toolsDriveRecipe(packageRoot);
  const base = baseImageRecipe(debianMirror);
  const images: GuestImages = {
    kernel: join(artifacts.locate(kernel), "vmlinux"),
    initramfs: join(artifacts.locate(initramfs), "initramfs.cpio"),
    tools: join(artifacts.locate(tools), "tools.erofs"),
    root: join(artifacts.locate(base), "root.erofs"),
  };
  return { recipes: [kernel, initramfs, tools, base], images };
}
