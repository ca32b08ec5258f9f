// The tests reach no image registry, so they make the images that a build and a node would pull.
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdtemp, readFile, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { bootstrap } from "../../../src/node/images/debian.ts";
import { assembleImage, hasImage } from "./buildah.ts";
import { run } from "./run.ts";
import { installAddOns, seaweedfsVersion } from "./tools.ts";

/** Stands in for Node's official image: Debian, with this machine's Node, npm, CA bundle and mirrors. */
export async function nodeImage(debianMirror: string | undefined): Promise<string> {
  const registry = (await run(["npm", "config", "get", "registry"])).trim();
  const bundle = process.env.NODE_EXTRA_CA_CERTS || "/etc/ssl/certs/ca-certificates.crt";
  const inputs = [process.version, registry, debianMirror, await readFile(bundle, "utf8")];
  const tag = createHash("sha256").update(JSON.stringify(inputs)).digest("hex").slice(0, 16);

  return makeOnce(`localhost/node:${tag}`, async (name, scratch) => {
    const root = join(scratch, "root.tar");
    const trusted = "/usr/local/share/ca-certificates/machine.crt";
    const flags = [
      "--variant=minbase",
      "--dpkgopt=force-unsafe-io",
      ...["man", "info", "locale", "doc"].map((folder) => `--dpkgopt=path-exclude=/usr/share/${folder}/*`),
      `--customize-hook=echo 'Acquire::https::CaInfo "${trusted}";' > "$1/etc/apt/apt.conf.d/machine"`,
      `--customize-hook=echo 'Dir::Cache::pkgcache ""; Dir::Cache::srcpkgcache "";' > "$1/etc/apt/apt.conf.d/no-cache"`,
      ...["npm", "npx"].map(
        (bin) => `--customize-hook=ln -s ../lib/node_modules/npm/bin/${bin}-cli.js "$1/usr/local/bin/${bin}"`,
      ),
    ];
    await bootstrap(root, flags, debianMirror, () => {});
    const files: [string, string][] = [
      [root, "/"],
      [process.execPath, "/usr/local/bin/node"],
      [await npmFolder(), "/usr/local/lib/node_modules/npm"],
      [await realpath(bundle), trusted],
    ];
    await assembleImage(name, files, [
      "--env=PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
      `--env=NODE_EXTRA_CA_CERTS=${trusted}`,
      `--env=npm_config_registry=${registry}`,
    ]);
  });
}

/** Stands in for SeaweedFS's official image, with conda-forge's build. */
export function seaweedfsImage(): Promise<string> {
  return makeOnce(`localhost/seaweedfs:${seaweedfsVersion}`, async (name) =>
    assembleImage(name, [[join(await installAddOns(), "weed"), "/usr/bin/weed"]]),
  );
}

export const pauseImageName = "localhost/pause:1";

/** Holds a pod's namespaces open. */
export function pauseImage(): Promise<string> {
  return makeOnce(pauseImageName, async (name, scratch) => {
    const [source, program] = [join(scratch, "pause.c"), join(scratch, "pause")];
    await writeFile(
      source,
      "#include <signal.h>\n#include <unistd.h>\nint main(void) { signal(SIGCHLD, SIG_IGN); for (;;) pause(); }\n",
    );
    await run(["gcc", "-static", "-s", "-o", program, source]);
    await assembleImage(name, [[program, "/pause"]], ['--entrypoint=["/pause"]']);
  });
}

async function makeOnce(name: string, make: (name: string, scratch: string) => Promise<void>): Promise<string> {
  if (await hasImage(name)) return name;
  const scratch = await mkdtemp(join(tmpdir(), "space-image-"));
  try {
    await make(name, scratch);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
  return name;
}

async function npmFolder(): Promise<string> {
  const folders = process.env.PATH?.split(":") ?? [];
  const npm = [dirname(process.execPath), ...folders].map((folder) => join(folder, "npm")).find(existsSync);
  if (npm === undefined) throw new Error("There is no npm beside node, or on PATH.");
  return dirname(dirname(await realpath(npm)));
}
