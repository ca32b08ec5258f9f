import { accessSync, constants } from "node:fs";
import { join } from "node:path";

/** Where distributions put programs. An ordinary user's PATH often lacks the `sbin` folders. */
const systemFolders = ["/usr/bin", "/usr/sbin", "/bin", "/sbin", "/usr/local/bin", "/usr/local/sbin"];

export function findProgram(name: string, folders = systemFolders): string | undefined {
  return folders.map((folder) => join(folder, name)).find((path) => canAccess(path, constants.X_OK));
}

export function canAccess(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}

export function isRoot(): boolean {
  return process.getuid?.() === 0;
}
