import { Readable } from "node:stream";
import { onTestFinished, vi } from "vitest";
import type { Host } from "../../../src/clients/cli/host.ts";
import { runCli } from "../../../src/clients/cli/program.ts";
import type { SpaceClient } from "../../../src/clients/sdk/client.ts";

/** The CLI in this process, on a test double of its host, with the standard streams replaced until the test ends. */
export function cliInProcess(client: SpaceClient, variables: Record<string, string> = {}) {
  const written = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    vi.spyOn(process[name], "on").mockReturnThis();
    vi.spyOn(process[name], "write").mockImplementation((data, done) => {
      written[name] += String(data);
      if (typeof done === "function") (done as () => void)();
      return true;
    });
  }
  onTestFinished(() => void vi.restoreAllMocks());
  const host = {
    version: "0",
    connect: async () => client,
    variable: (name: string) => variables[name],
  } as unknown as Host;

  /** `line` is split at spaces. */
  async function run(line: string, stdin = "") {
    Object.assign(written, { stdout: "", stderr: "" });
    vi.spyOn(process, "stdin", "get").mockReturnValue(Readable.from([Buffer.from(stdin)]) as typeof process.stdin);
    return { code: await runCli(line.split(" "), host), ...written };
  }
  return { run, written };
}
