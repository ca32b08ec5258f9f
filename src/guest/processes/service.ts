import { existsSync } from "node:fs";
import type { Guest } from "../../protocol/guest.ts";
import { execOutputLimitBytes, type Command, type TerminalSize } from "../../resources/process.ts";
import type { Defaults } from "../defaults.ts";
import type { Child, OutputSink } from "./child.ts";
import { HeadAndTail } from "./head-and-tail.ts";
import type { Spawner } from "./spawner.ts";
import { ProcessTable } from "./table.ts";

/** The calls that run commands. */
export function processService(spawner: Spawner, defaults: Defaults, memoryBytes: number) {
  const table = new ProcessTable(Math.min(memoryBytes / 16, 128 * 1024 * 1024));

  function launch(
    { command, cwd, env, user, timeoutSeconds, pty }: Command & { pty?: TerminalSize },
    sink: OutputSink,
  ) {
    const account = defaults.account(user);
    const child = spawner.spawn(
      {
        argv:
          typeof command === "string" ? [existsSync("/bin/bash") ? "/bin/bash" : "/bin/sh", "-c", command] : command,
        env: { ...(pty && { TERM: "xterm-256color" }), ...defaults.env(account), ...env },
        cwd: defaults.resolve(cwd ?? ".", () => account),
        account,
        pty,
      },
      sink,
    );
    if (timeoutSeconds) child.killAfter(timeoutSeconds);
    return child;
  }

  function act(id: string, action: (child: Child) => void) {
    action(table.get(id).child);
    return Promise.resolve({});
  }

  return {
    async exec(params, { signal }) {
      const output = { stdout: new HeadAndTail(execOutputLimitBytes), stderr: new HeadAndTail(execOutputLimitBytes) };
      const child = launch(params, (stream, data) => {
        output[stream].push(data);
        return true;
      });
      // A command is free to exit without reading its input.
      if (params.data) child.write({ body: [params.data], signal }, true).catch(() => undefined);
      else child.closeStdin();
      return {
        ...(await child.exitOrKill(signal)),
        stdout: output.stdout.toBuffer().toString("base64"),
        stderr: output.stderr.toBuffer().toString("base64"),
        stdoutBytes: output.stdout.totalBytes,
        stderrBytes: output.stderr.totalBytes,
      };
    },

    startProcess(params) {
      const { id, command, user = defaults.identity.user } = params;
      const description = { id, user, command: [command].flat().join(" ").slice(0, 1024) };
      const entry =
        table.find(id) ??
        table.start(description, (sink) => {
          const child = launch(params, sink);
          if (!params.stdin && !params.pty) child.closeStdin();
          return child;
        });
      return Promise.resolve(entry.describe());
    },

    listProcesses: () => Promise.resolve({ items: table.list() }),
    getProcess: ({ id }) => Promise.resolve(table.get(id).describe()),

    async waitProcess({ id }, { signal }) {
      const entry = table.get(id);
      await entry.child.waitForExit(signal);
      return entry.describe();
    },

    readOutput({ id, from, tailBytes = Infinity }, { signal }) {
      const { log } = table.get(id);
      const start = from ?? log.positionBeforeEnd(tailBytes);
      return Promise.resolve({ head: { from: start }, items: log.read(start, signal) });
    },

    async writeStdin({ id, close }, call) {
      await table.get(id).child.write(call, close);
      return {};
    },

    signalProcess: ({ id, signal }) => act(id, (child) => child.signal(signal)),
    resizeTerminal: ({ id, ...size }) => act(id, (child) => child.resize(size)),
  } satisfies Partial<Guest>;
}
