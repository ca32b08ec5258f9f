import { readFile, stat } from "node:fs/promises";
import { z } from "zod";
import { hasCode, toError } from "../../../resources/errors.ts";
import type { SecretRef } from "../../../resources/key-ref.ts";
import { ifMissing } from "../../durable-files.ts";
import type { Kubernetes } from "../../kubernetes/client.ts";
import { unavailable } from "../provider.ts";

/** Where a key or a token is kept. */
export interface Source {
  /** For messages, such as "file /etc/key". */
  name: string;
  /** Undefined only if it is certainly not there. */
  read(signal: AbortSignal): Promise<string | undefined>;
}

export interface Secrets {
  kube: Pick<Kubernetes, "call">;
  namespace: string;
}

const mostFileBytes = 64 * 1024;

export function fileSource(path: string): Source {
  async function read(signal: AbortSignal): Promise<string> {
    const stats = await stat(path);
    if (!stats.isFile() || stats.size > mostFileBytes) throw new Error("it is not a small, regular file");
    return readFile(path, { encoding: "utf8", signal });
  }
  return {
    name: `file ${path}`,
    read: (signal) =>
      read(signal)
        .catch(ifMissing)
        .catch((cause: unknown) => {
          throw unavailable(`The file ${path} cannot be read: ${toError(cause).message}.`, cause);
        }),
  };
}

const Secret = z.object({ kind: z.literal("Secret"), data: z.record(z.string(), z.string()).default({}) });

/** Asks the API server each time, because a mounted Secret outlives its deletion. */
export function secretSource({ name, key }: SecretRef, secrets: Secrets | undefined): Source {
  return {
    name: `entry ${key} of the Secret ${name}`,
    async read(signal) {
      if (!secrets) throw unavailable(`The Secret ${name} can be read only by SPACE in a cluster. Name a file.`);
      try {
        const path = `/api/v1/namespaces/${secrets.namespace}/secrets/${name}`;
        const { data } = Secret.parse(await secrets.kube.call({ method: "GET", path, signal }));
        return Object.hasOwn(data, key) ? Buffer.from(data[key] ?? "", "base64").toString() : undefined;
      } catch (cause) {
        // A proxy's 404 does not name the Secret.
        if (hasCode(cause, "not_found") && cause.message.includes(`"${name}"`)) return undefined;
        throw unavailable(`The Secret ${name} cannot be read. ${toError(cause).message}`, cause);
      }
    },
  };
}
