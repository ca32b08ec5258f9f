import { SpaceClient } from "../clients/sdk/client.ts";
import { SpaceError } from "../resources/errors.ts";
import type { Progress } from "../resources/progress.ts";
import { attach } from "./local/control-client.ts";
import { ensureLocalServer } from "./local/ensure-server.ts";
import type { Settings } from "./settings.ts";

export async function connect(settings: Settings, progress: Progress): Promise<SpaceClient> {
  if (settings.url === undefined) {
    const { url, apiKey } = await ensureLocalServer(settings, progress);
    return new SpaceClient({ url, apiKey: settings.apiKey ?? apiKey });
  }
  if (settings.apiKey !== undefined) return new SpaceClient({ url: settings.url, apiKey: settings.apiKey });

  // The local server's key goes to the local server alone.
  const local = (await attach(settings.home))?.greeting;
  if (local && isSameServer(local.url, settings.url)) return new SpaceClient(local);
  throw new SpaceError("unauthenticated", `No key for ${settings.url}. Set SPACE_API_KEY, or unset SPACE_URL.`);
}

function isSameServer(a: string, b: string): boolean {
  const origin = (url: string) => new URL(url).origin.replace("//localhost:", "//127.0.0.1:");
  return origin(a) === origin(b);
}
