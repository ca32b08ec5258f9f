import { InvalidArgumentError } from "commander";
import { KeyRef } from "../../resources/key-ref.ts";

const forms =
  "installation, file:PATH, secret:NAME[/KEY], aws-kms:KEY_ID[,region=REGION] or vault:KEY,address=URL,tokenFile=PATH";

/** `KIND:VALUE`, and then any other fields of that kind as `,FIELD=VALUE`. */
export function parseKeyRef(text: string): KeyRef {
  const parsed = KeyRef.safeParse(shapeOf(text));
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  const fault = issue?.path.length ? `${issue.path.join(".")}: ${issue.message}. ` : "";
  throw new InvalidArgumentError(`${fault}Write it as ${forms}.`);
}

function shapeOf(text: string): unknown {
  if (text === "installation") return { installation: {} };
  const [, kind, rest = ""] = /^([a-z-]+):(.+)$/s.exec(text) ?? [];
  const [value = "", ...pairs] = rest.split(",");
  const fields = Object.fromEntries(pairs.map(parseField));
  switch (kind) {
    case "file":
      return { file: { path: rest } };
    case "secret":
      return { secret: parseSecret(rest) };
    case "aws-kms":
      return { awsKms: { keyId: value, ...fields } };
    case "vault":
      return { vault: { key: value, ...fields } };
    default:
      return undefined;
  }
}

function parseField(pair: string): [string, unknown] {
  const [field = "", ...parts] = pair.split("=");
  const value = parts.join("=");
  return [field, field === "tokenSecret" ? parseSecret(value) : value];
}

function parseSecret(text: string) {
  const [, name, key] = /^([^/]+)(?:\/([^/]+))?$/.exec(text) ?? [];
  return { name, key };
}
