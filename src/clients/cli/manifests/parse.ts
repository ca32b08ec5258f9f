import { isUtf8 } from "node:buffer";
import { isMap, isNode, isScalar, isSeq, LineCounter, parseAllDocuments, type Document } from "yaml";
import { z } from "zod";
import { SpaceError, toError } from "../../../resources/errors.ts";
import { Manifest } from "./schema.ts";

type Path = readonly PropertyKey[];

export interface LocatedManifest {
  manifest: Manifest;
  /** `FILE:LINE` of a field, or of the nearest thing around it that is written down. */
  locate(field?: Path): string;
}

const List = z.object({ kind: z.literal("List"), items: z.array(z.unknown()) });

/** The manifests in a file of YAML documents or JSON. It fails with every problem in the file, one to a line. */
export function parseManifests(bytes: Buffer, file: string): LocatedManifest[] {
  const lineCounter = new LineCounter();
  const at = (offset: number) => `${file}:${lineCounter.linePos(offset).line}`;
  const found: LocatedManifest[] = [];
  const problems: string[] = [];

  for (const document of parseAllDocuments(decode(bytes, file), { lineCounter, prettyErrors: false, merge: true })) {
    const [flaw] = [...document.errors, ...document.warnings];
    if (flaw) {
      problems.push(`${at(flaw.pos[0])}: ${flaw.message}.`);
      continue;
    }
    for (const { path, value } of objectsIn(valueOf(document, at(document.range[0])))) {
      const locate = (field: Path = []) => at(offsetOf(document.contents, [...path, ...field]) ?? document.range[0]);
      const parsed = Manifest.safeParse(value, { reportInput: true });
      if (parsed.success) found.push({ manifest: parsed.data, locate });
      for (const { field, message } of parsed.error?.issues.flatMap(explain) ?? []) {
        problems.push([locate(field), field.join("."), `${message}.`].filter(Boolean).join(": "));
      }
    }
  }
  if (problems.length > 0) throw new SpaceError("invalid_request", problems.join("\n"));
  return found;
}

/** Windows' tools write UTF-16, with a byte order mark that says so. */
function decode(bytes: Buffer, file: string): string {
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)];
  if (encoding === undefined && (!isUtf8(bytes) || bytes.includes(0))) {
    throw new SpaceError("invalid_request", `${file} is not UTF-8 text. Save it as UTF-8.`);
  }
  return new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, "\n");
}

function valueOf(document: Document, where: string): unknown {
  try {
    return document.toJS();
  } catch (error) {
    throw new SpaceError("invalid_request", `${where}: ${toError(error).message}.`);
  }
}

/** A document is empty, one object, or several in an array or in the `List` that kubectl prints. */
function objectsIn(value: unknown): { path: Path; value: unknown }[] {
  const each = (items: unknown[], ...path: Path) => items.map((item, at) => ({ path: [...path, at], value: item }));
  if (Array.isArray(value)) return each(value);
  const list = List.safeParse(value);
  if (list.success) return each(list.data.items, "items");
  return value === null ? [] : [{ path: [], value }];
}

function offsetOf(node: unknown, [step, ...rest]: Path): number | undefined {
  if (step === undefined) return undefined;
  const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step) : undefined;
  const child = isSeq(node) ? node.items[Number(step)] : pair?.value;
  return offsetOf(child, rest) ?? startOf(pair?.key ?? child);
}

function startOf(node: unknown): number | undefined {
  return isNode(node) ? node.range?.[0] : undefined;
}

function explain(issue: z.core.$ZodIssue): { field: Path; message: string }[] {
  const { path: field } = issue;
  if (issue.code === "unrecognized_keys") {
    return issue.keys.map((key) => ({ field: [...field, key], message: "Unknown field. Correct it, or remove it" }));
  }
  if (issue.code === "invalid_key") return issue.issues.map(({ message }) => ({ field, message }));
  if (issue.code === "invalid_type") {
    if (issue.input === undefined) return [{ field, message: "Missing. Add it" }];
    const isBareWord = issue.expected === "string" && typeof issue.input !== "object";
    if (isBareWord) return [{ field, message: "Must be text. Put it in quotes" }];
  }
  return [{ field, message: issue.message }];
}
