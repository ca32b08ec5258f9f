import { totalmem } from "node:os";
import { serveDaemon } from "../protocol/daemon-server.ts";
import type { Daemon } from "../protocol/guest.ts";
import { configure, configureEgress } from "./configure.ts";
import { Defaults } from "./defaults.ts";
import { fileService } from "./files/service.ts";
import { native } from "./native.ts";
import { startNetwork } from "./network/start.ts";
import { Cgroups } from "./processes/cgroups.ts";
import { processService } from "./processes/service.ts";
import { Spawner } from "./processes/spawner.ts";
import { listenForHost } from "./transports.ts";

// If this process ends, the VM ends, and all work in it. One failed call is not worth that.
process.on("uncaughtException", (error) => console.error("space-daemon:", error));
for (const signal of ["SIGINT", "SIGTERM", "SIGUSR1"]) process.on(signal, () => undefined);
process.title = "space-daemon";
native.watchMemoryPressure();

const defaults = new Defaults();
const spawner = new Spawner(new Cgroups(totalmem()));

const daemon: Daemon = {
  ...processService(spawner, defaults, totalmem()),
  ...fileService(spawner, defaults),
  ping: () => Promise.resolve({}),
  configure(params) {
    configure(defaults, params);
    return Promise.resolve({});
  },
  configureEgress(setup) {
    configureEgress(defaults, setup);
    return Promise.resolve({});
  },
  advanceClock({ nowMs }) {
    if (nowMs > Date.now()) native.setClock(nowMs);
    return Promise.resolve({});
  },
  flush: () => native.flushDisk().then(() => ({})),
};
const link = serveDaemon(daemon, startNetwork());
listenForHost((transport) => link.accept(transport));
