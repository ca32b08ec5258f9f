import { SpaceError } from "../../../resources/errors.ts";
import type { ObjectKey } from "../../../resources/kind.ts";

export function toPageToken({ namespace = "", name }: ObjectKey): string {
  return Buffer.from(`after/${namespace}/${name}`).toString("base64url");
}

export function fromPageToken(token: string): ObjectKey {
  const [, namespace, name] = /^after\/([^/]*)\/(.+)$/.exec(Buffer.from(token, "base64url").toString()) ?? [];
  if (name !== undefined) return { namespace, name };
  throw new SpaceError("invalid_request", "The page token is malformed. Pass the `next` of the page before.");
}
