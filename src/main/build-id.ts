import { readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";

const Manifest = z.object({ id: z.string() });

/** A digest of the code that this package runs. */
export function readBuildId(packageRoot: string): string {
  return Manifest.parse(JSON.parse(readFileSync(join(packageRoot, "dist/build.json"), "utf8"))).id;
}
