import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import type { ListenAddress } from "../../clients/cli/host.ts";
import { SpaceError, toError } from "../../resources/errors.ts";
import { ifMissing } from "../../storage/durable-files.ts";
import { homeFiles } from "./home.ts";

/** Where a client on this machine reaches the server. */
export function urlOf(http: Server): string {
  const { address, family, port } = addressOf(http);
  const host = address.replace(/^0\.0\.0\.0$/, "127.0.0.1").replace(/^::$/, "::1");
  return `http://${family === "IPv6" ? `[${host}]` : host}:${port}`;
}

export function isLoopback({ host }: ListenAddress): boolean {
  return ["127.0.0.1", "::1", "localhost"].includes(host);
}

/** For `catch`. `setting` is how the user chooses the address. */
export function cannotListen({ host, port }: ListenAddress, setting: string) {
  return (cause: unknown): never => {
    const message = `Cannot listen on ${host}:${port} (${toError(cause).message}). Give another ${setting}.`;
    throw new SpaceError("setup_failed", message, { cause });
  };
}

/** At the address that was given. Or else beside the API, on the port of last time if that is free, so that URLs last. */
export async function listenForPreviews(
  previews: Server,
  { given, api, home }: { given: ListenAddress | undefined; api: Server; home: string },
): Promise<void> {
  async function listen(at: ListenAddress): Promise<void> {
    await once(previews.listen(at), "listening").catch(cannotListen(at, "SPACE_PREVIEW_LISTEN"));
  }
  if (given) return listen(given);

  const host = addressOf(api).address;
  const note = homeFiles(home).previewPort;
  const last = Number(await readFile(note, "utf8").catch(ifMissing));
  const isPort = Number.isInteger(last) && last > 0 && last <= 65535;
  await listen({ host, port: isPort ? last : 0 }).catch(() => listen({ host, port: 0 }));
  const { port } = addressOf(previews);
  if (port !== last) await writeFile(note, `${port}\n`, { mode: 0o600 });
}

function addressOf(http: Server): AddressInfo {
  const bound = http.address();
  if (bound === null || typeof bound === "string") throw new Error("The server is not listening on a TCP port.");
  return bound;
}
