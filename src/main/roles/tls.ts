import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import type { TlsIdentity } from "../../protocol/node-api.ts";

/** The data of a Kubernetes TLS Secret. */
export const TlsSecret = z
  .object({ "tls.crt": z.string(), "tls.key": z.string(), "ca.crt": z.string() })
  .transform((data): TlsIdentity => ({ cert: data["tls.crt"], key: data["tls.key"], ca: data["ca.crt"] }));

/** Reads the mount of a Kubernetes TLS Secret. */
export async function readTlsDirectory(directory: string): Promise<TlsIdentity> {
  const read = (name: string) => readFile(join(directory, name), "utf8");
  return { cert: await read("tls.crt"), key: await read("tls.key"), ca: await read("ca.crt") };
}
