import { run } from "../host/run.ts";

/** Debian 12. Its 6.1 kernel boots reliably under emulation, and 6.12 does not. */
export const suite = "bookworm";

/** The mirror that this machine's own apt uses for Debian, if it has one. */
export async function machineMirror(): Promise<string | undefined> {
  const targets = await run("apt-get", ["indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"]);
  return targets
    .toString()
    .split("\n")
    .find((uri) => /^https?:/.test(uri));
}

/** Writes a Debian root as a tar archive. It needs no privileges. */
export async function bootstrap(
  archive: string,
  flags: string[],
  mirror: string | undefined,
  onLine: (line: string) => void,
): Promise<void> {
  // With no mirror at all, mmdebstrap uses Debian's own.
  const source = mirror ?? (await machineMirror());
  const common = ["--verbose", "--format=tar", '--aptopt=Acquire::Retries "3"'];
  await run("mmdebstrap", [...common, ...flags, suite, archive, ...(source ? [source] : [])], { cwd: "/", onLine });
}
