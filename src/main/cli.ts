import { readSettings } from "./settings.ts";

export function main(packageRoot: string): void {
  readSettings(process.env, packageRoot);
}
