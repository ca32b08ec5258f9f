import { SpaceError } from "../../resources/errors.ts";

export function isSegment(text: string): boolean {
  return /^[a-z0-9.-]{1,255}$/.test(text) && text !== "." && text !== "..";
}

/** No name can reach outside its store, whatever it was made from. */
export function checkedName(name: string): string {
  if (name.split("/").every(isSegment)) return name;
  throw new SpaceError("internal", `${JSON.stringify(name)} is not a name that a blob can have.`);
}

/** The empty prefix is the whole store. */
export function checkedPrefix(prefix: string): string {
  if (prefix === "" || (prefix.endsWith("/") && prefix.slice(0, -1).split("/").every(isSegment))) return prefix;
  throw new SpaceError("internal", `${JSON.stringify(prefix)} is not a folder that blobs can be in.`);
}
