import { once } from "node:events";
import { destination, pino, type Logger } from "pino";
import { Registry } from "prom-client";
import type { ServeOptions } from "../clients/cli/host.ts";
import { generateApiKey, installOperatorKey } from "../control-plane/api/api-keys.ts";
import { systemClock } from "../resources/clock.ts";
import { SpaceError } from "../resources/errors.ts";
import type { Progress } from "../resources/progress.ts";
import { hasEnded, sandboxKind } from "../resources/sandbox.ts";
import { lockFile } from "../storage/file-lock.ts";
import { startAllRoles } from "./all-roles.ts";
import { readBuildId } from "./build-id.ts";
import { Activity } from "./local/activity.ts";
import { openBoundedLog } from "./local/bounded-log.ts";
import { attach } from "./local/control-client.ts";
import { listenForControl } from "./local/control-server.ts";
import { homeFiles, prepareHome, readOrCreate } from "./local/home.ts";
import { urlOf } from "./local/listeners.ts";
import { findUnsavedSessions } from "./local/unsaved.ts";
import { openStore } from "./open-store.ts";
import type { Settings } from "./settings.ts";
import { setUpMachine } from "./setup.ts";
import { Teardown } from "./teardown.ts";
import { watchUncaught } from "./uncaught.ts";

/** Runs the one server of a home until a signal, `space stop` or, in the background, idleness ends it. */
export async function serve(settings: Settings, options: ServeOptions, progress: Progress): Promise<void> {
  await prepareHome(settings.home);
  if (!options.background) await setUpMachine(settings, progress);
  const output = options.background ? openBoundedLog(homeFiles(settings.home).log) : openStdout();
  const logger = pino({ level: settings.logLevel }, output);

  const lock = await claimHome(settings.home, options);
  const teardown = new Teardown();
  teardown.add(() => lock.release());
  try {
    await runUntilLeaving(settings, options, logger, teardown);
  } finally {
    for (const err of await teardown.run()) logger.error({ err }, "A part of the server did not stop cleanly");
  }
}

/** A terminal that has closed fails every write, which must not cut the shutdown short. Up to 1 MiB then waits. */
function openStdout() {
  return destination({ sync: true, maxLength: 2 ** 20 }).on("error", () => undefined);
}

async function claimHome(home: string, { background }: ServeOptions) {
  // An idle background server makes way for one that a person asked for.
  const running = background ? undefined : await attach(home);
  await running?.ask("retire");
  const lock = await lockFile(homeFiles(home).serverLock, { wait: false });
  if (lock) return lock;
  const where = running ? ` at ${running.greeting.url}` : "";
  throw new SpaceError(
    "already_exists",
    `A server for ${home} is already running${where}. End it with \`space stop\`, or set another SPACE_HOME.`,
  );
}

async function runUntilLeaving(settings: Settings, options: ServeOptions, logger: Logger, teardown: Teardown) {
  const clock = systemClock;
  const build = readBuildId(settings.packageRoot);
  const departure = new AbortController();
  const leaving = departure.signal;
  const leave = (reason: string) => departure.abort(reason);
  // `once`, so that a second Ctrl-C ends a shutdown that is stuck.
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => leave(signal));
  // A terminal that closes sends this twice, through the shell and through the kernel, and sessions are yet to be stored.
  process.on("SIGHUP", () => leave("SIGHUP"));

  const activity = new Activity(clock, async () => !(await store.list(sandboxKind)).items.every(hasEnded));
  const control = await listenForControl(
    settings.home,
    {
      hold: () => activity.hold(),
      stop: () => leave("space stop"),
      async retire() {
        if (options.background && (await activity.isIdle(1))) leave("replaced");
        return leaving.aborted;
      },
    },
    leaving,
  );
  teardown.add(() => control.close());

  const store = await openStore(settings, logger, clock);
  teardown.add(() => store.close());
  teardown.add(async () => {
    const sessions = await findUnsavedSessions(store, settings.nodeName);
    if (sessions.length === 0) return;
    logger.error({ sessions }, "Sessions could not be stored, and will roll back to their last snapshots");
    await control.tellUnsaved(sessions);
  });
  const keyFile = settings.apiKey === undefined ? homeFiles(settings.home).apiKey : undefined;
  const apiKey = settings.apiKey ?? (await readOrCreate(homeFiles(settings.home).apiKey, generateApiKey));
  await installOperatorKey(store, apiKey);

  const metrics = new Registry();
  let failure: Error | undefined;
  // An orderly end stores the sessions, where a crash would roll them back.
  watchUncaught({ logger, metrics }, (error) => {
    failure ??= error;
    leave("uncaught error");
  });
  const { api, previews } = await startAllRoles(settings, options.listen, {
    store,
    logger,
    metrics,
    clock,
    teardown,
    leaving,
  });
  for (const server of [api, previews]) activity.follow(server);
  const url = urlOf(api);
  control.announce({ url, apiKey, build, pid: process.pid });
  logger.info({ url, previewUrl: urlOf(previews), keyFile, build }, "SPACE is ready");

  if (options.background) {
    // It outlives the command that started it, and must not keep that one's folder busy.
    process.chdir("/");
    activity.whenIdleFor(settings.idleSeconds * 1000, leaving, () => leave("idle"));
  }
  if (!leaving.aborted) await once(leaving, "abort");
  logger.info({ reason: String(leaving.reason) }, "Shutting down");
  if (failure) throw failure;
}
