import { copyFileSync, fstatSync, ftruncateSync, openSync, writeSync } from "node:fs";

/**
 * A log file that moves its contents to `PATH.1` at `limitBytes`. It is emptied in place and not renamed, because the
 * process's stderr is the same file, and a crash must still land in it.
 */
export function openBoundedLog(path: string, limitBytes = 5 * 1024 * 1024): { write(line: string): void } {
  const file = openSync(path, "a", 0o600);
  return {
    write(line) {
      try {
        if (fstatSync(file).size >= limitBytes) {
          copyFileSync(path, `${path}.1`);
          ftruncateSync(file);
        }
        writeSync(file, line);
      } catch {
        // A full disk must not stop the server, and there is nowhere else to report it.
      }
    },
  };
}
