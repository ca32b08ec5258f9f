import { chmod, mkdir, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { Gauge } from "prom-client";
import { z } from "zod";
import { serveSupervisor } from "../../node/supervisor/socket.ts";
import { lockFile } from "../../storage/file-lock.ts";
import { homeFiles } from "../local/home.ts";
import { startSupervisor } from "../start-supervisor.ts";
import type { RoleContext } from "./context.ts";

/** The agent gets the same signal, and needs the VMs until it has suspended their sessions. */
const agentPatienceMs = 100_000;

/** The one privileged process of a node. It owns the VMMs, and has no credentials for the cluster. */
export async function start({ settings, read, logger, metrics, teardown }: RoleContext): Promise<void> {
  const set = read({
    SPACE_SUPERVISOR_SOCKET: z.string().default("/run/space/supervisor.sock"),
    SPACE_ALLOW_EMULATION: z.stringbool().default(false),
  });
  await mkdir(settings.home, { recursive: true });
  // The kubelet makes it first, on its way to the shelf, and leaves it open to all.
  await chmod(settings.home, 0o700);
  // A pod that is still leaving may hold the home, and its VMs are not leftovers yet.
  const lock = await lockFile(homeFiles(settings.home).serverLock, { wait: true });
  teardown.add(() => lock.release());

  // The kubelet gives the socket's folder to the group that both containers are in.
  const { gid } = await stat(dirname(set.SPACE_SUPERVISOR_SOCKET));
  const { supervisor, stop } = await startSupervisor(
    { ...settings, allowEmulation: set.SPACE_ALLOW_EMULATION },
    logger,
    gid,
  );
  teardown.add(stop);
  new Gauge({
    name: "space_supervisor_machines",
    help: "VMMs that this supervisor holds.",
    registers: [metrics],
    collect() {
      this.set(supervisor.machineCount);
    },
  });
  // The socket closes before the VMs go, so the agent does not take their end for a crash.
  const closeSockets = await serveSupervisor(supervisor, set.SPACE_SUPERVISOR_SOCKET);
  teardown.add(() => closeSockets(AbortSignal.timeout(agentPatienceMs)));
}
