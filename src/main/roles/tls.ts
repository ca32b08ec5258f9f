import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { TlsIdentity } from "../../protocol/node-api.ts";

/** Reads the mount of a Kubernetes TLS Secret. */
export async function readTlsDirectory(directory: string): Promise<TlsIdentity> {
  const read = (name: string) => readFile(join(directory, name), "utf8");
  return { cert: await read("tls.crt"), key: await read("tls.key"), ca: await read("ca.crt") };
}
