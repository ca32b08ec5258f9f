import { readFileSync } from "node:fs";

export interface Mount {
  path: string;
  type: string;
  options: string[];
}

export function readMounts(): Mount[] {
  const lines = readFileSync("/proc/self/mounts", "utf8").trim().split("\n");
  return lines.map((line) => {
    const [, path = "", type = "", options = ""] = line.split(" ");
    const unescaped = path.replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(parseInt(octal, 8)));
    return { path: unescaped, type, options: options.split(",") };
  });
}

/** The mount that holds an absolute path. A later one hides those that it covers. */
export function mountOf(path: string, mounts: Mount[]): Mount | undefined {
  return mounts.findLast((mount) => `${path}/`.startsWith(mount.path.replace(/\/?$/, "/")));
}
