import { once } from "node:events";
import { hostname } from "node:os";
import { destination, pino } from "pino";
import { collectDefaultMetrics, Registry } from "prom-client";
import { z } from "zod";
import { systemClock } from "../../resources/clock.ts";
import { SpaceError } from "../../resources/errors.ts";
import { readSettings } from "../settings.ts";
import { Teardown } from "../teardown.ts";
import { readVariables } from "../variables.ts";
import type { Role, RoleContext } from "./context.ts";
import { serveOperations } from "./ops-server.ts";

/** Each is loaded only when it runs, so the privileged supervisor holds no code of the others. */
const roles: Record<string, () => Promise<Role>> = {
  supervisor: () => import("./supervisor.ts"),
  node: () => import("./node.ts"),
  controller: () => import("./controller.ts"),
  api: () => import("./api.ts"),
  uninstall: () => import("./uninstall.ts"),
  "smoke-test": () => import("./smoke-test.ts"),
};

/** Runs one role of a cluster installation, until a signal or the role itself ends it. */
export async function runRole(name: string, environment: NodeJS.ProcessEnv, packageRoot: string): Promise<void> {
  const load = roles[name];
  if (!load)
    throw new SpaceError(
      "invalid_request",
      `There is no role "${name}". Choose from ${Object.keys(roles).join(", ")}.`,
    );
  const read: RoleContext["read"] = (shape) => readVariables(z.object(shape), environment);
  const set = read({
    SPACE_NAMESPACE: z.string().default("default"),
    SPACE_RELEASE: z.string().default("space"),
    SPACE_POD_NAME: z.string().default(hostname()),
    // The supervisor shares a pod, and so its ports, with the node.
    SPACE_OPS_PORT: z.coerce
      .number()
      .int()
      .default(name === "supervisor" ? 9091 : 9090),
  });
  const settings = readSettings(environment, packageRoot);
  const logger = pino({ level: settings.logLevel }, destination({ sync: true })).child({ role: name });
  const metrics = new Registry();
  collectDefaultMetrics({ register: metrics });

  const departure = new AbortController();
  const leaving = departure.signal;
  const left = once(leaving, "abort");
  let failure: Error | undefined;
  const leave = (cause?: Error) => {
    if (!leaving.aborted) failure = cause;
    departure.abort();
  };
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => leave());

  const teardown = new Teardown();
  let isServing = false;
  try {
    teardown.add(await serveOperations(set.SPACE_OPS_PORT, metrics, () => isServing && !leaving.aborted));
    const installation = { namespace: set.SPACE_NAMESPACE, release: set.SPACE_RELEASE, podName: set.SPACE_POD_NAME };
    const context = { settings, installation, read, logger, metrics, clock: systemClock, teardown, leaving, leave };
    // A role may be waiting for something that never comes, and must still obey a signal.
    await Promise.race([(await load()).start(context), left]);
    isServing = true;
    if (!leaving.aborted) logger.info("The role is ready");
    await left;
  } finally {
    departure.abort();
    for (const err of await teardown.run()) logger.error({ err }, "A part of the role did not stop cleanly");
  }
  if (failure) throw failure;
}
