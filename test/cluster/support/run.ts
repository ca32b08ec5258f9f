import { execFile } from "node:child_process";
import { packageRoot } from "../../support/server.ts";

/** Runs in the project's root. Gives stdout, or rejects with all that the program printed. */
export function run([program, ...args]: string[], input = ""): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, { cwd: packageRoot, maxBuffer: 2 ** 26 }, (error, stdout) =>
      error ? reject(new Error(`${error.message}${stdout.slice(-4096)}`)) : resolve(stdout),
    );
    // It may exit without reading.
    child.stdin?.on("error", () => {}).end(input);
  });
}

/** For set-up, which also runs outside Vitest. Tests use `expect.poll`. */
export async function retry<Result>(attempt: () => Promise<Result>, seconds = 180): Promise<Result> {
  const deadline = Date.now() + seconds * 1000;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await new Promise((resolve) => setTimeout(resolve, 500));
    }
  }
}
