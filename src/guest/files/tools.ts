import { statSync } from "node:fs";
import { basename, dirname } from "node:path";
import type { Chunk, Upload } from "../../protocol/rpc/service.ts";
import { hasCode, SpaceError, type ErrorCode } from "../../resources/errors.ts";
import { pathToBytes } from "../../resources/file-name.ts";
import { findAccount, type Account } from "../accounts.ts";
import { toolsDirectory } from "../native.ts";
import { HeadAndTail } from "../processes/head-and-tail.ts";
import type { Spawner } from "../processes/spawner.ts";
import { Wakeup } from "../wakeup.ts";

const loader = [`${toolsDirectory}/lib/ld.so`, "--library-path", `${toolsDirectory}/lib`];

/** File work that is left to `tar` and `mv` from the tools drive, which know every odd case and need nothing from the image. */
export class FileTools {
  constructor(private readonly spawner: Spawner) {}

  /** Throws at once if there is nothing at `path`. */
  pack(path: string, signal: AbortSignal): AsyncIterable<Chunk> {
    const [cwd, name] = statSync(pathToBytes(path)).isDirectory() ? [path, "."] : [dirname(path), basename(path)];
    const chunks: Chunk[] = [];
    const changed = new Wakeup();
    const flags = ["--format=gnu", "--numeric-owner", "--blocking-factor=128", "--no-unquote"];
    const tar = this.start(["tar", "-cf", "-", ...flags, `--add-file=${name}`], cwd, findAccount("root"), (data) => {
      chunks.push({ data });
      changed.notify();
    });
    void Promise.allSettled([tar.child.exitOrKill(signal)]).then(() => changed.notify());

    return (async function* () {
      for (;;) {
        while (chunks.length > 0) yield* chunks.splice(0);
        if (tar.child.exit) break;
        tar.child.resume();
        await changed.wait(signal);
      }
      // Status 1 only says that a file changed while it was read.
      if (tar.child.exit.exitCode > 1) throw tar.failure("invalid_path");
    })();
  }

  /** Runs as `owner`, so what it makes is theirs, and a hostile archive can reach no further than they can. */
  async unpack(directory: string, owner: Account, upload: Upload): Promise<void> {
    const flags = ["--no-same-owner", "--same-permissions", "--no-overwrite-dir", "--warning=no-timestamp"];
    const tar = this.start(["tar", "-xf", "-", ...flags], directory, owner);
    await tar.child.write(upload, true).catch((error: unknown) => {
      // tar stops reading at the archive's end mark, or at its first fatal error. Its status tells which.
      if (hasCode(error, "stdin_closed")) return;
      tar.child.signal("SIGKILL");
      throw error;
    });
    if ((await tar.child.exitOrKill(upload.signal)).exitCode !== 0) throw tar.failure("invalid_archive");
  }

  async moveAcrossFileSystems(from: string, to: string, signal: AbortSignal): Promise<void> {
    const mv = this.start(["mv", "-fT", from, to], "/", findAccount("root"));
    if ((await mv.child.exitOrKill(signal)).exitCode !== 0) throw mv.failure("invalid_path");
  }

  private start([tool = "", ...args]: string[], cwd: string, account: Account, onStdout?: (data: Buffer) => void) {
    const stderr = new HeadAndTail(2048);
    const argv = [...loader, `${toolsDirectory}/bin/${tool}`, ...args];
    const child = this.spawner.spawn({ argv, env: { LC_ALL: "C" }, cwd, account }, (stream, data) => {
      if (stream === "stderr") stderr.push(data);
      else onStdout?.(data);
      return stream === "stderr" || !onStdout;
    });
    const failure = (otherwise: ErrorCode) => {
      const text = stderr.toBuffer().toString().replaceAll(`${toolsDirectory}/bin/`, "").trim();
      if (/No space left|Wrote only/.test(text)) return new SpaceError("disk_full", text);
      return new SpaceError(text.includes("Permission denied") ? "permission_denied" : otherwise, text);
    };
    return { child, failure };
  }
}
