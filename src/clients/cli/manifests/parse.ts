import { isMap, isNode, isScalar, isSeq, LineCounter, parseAllDocuments, type Document } from "yaml";
import { z } from "zod";
import { SpaceError, toError } from "../../../resources/errors.ts";
import { decodeSavedText } from "../saved-text.ts";
import { explain, yamlFaultOf, type Path } from "./faults.ts";
import { Manifest } from "./schema.ts";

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

  // Files that are joined by `cat` each bring their byte order mark.
  const text = decodeSavedText(bytes, file)
    .replace(/\r\n?/g, "\n")
    .replace(/^\ufeff/gm, "");
  for (const document of parseAllDocuments(text, { lineCounter, prettyErrors: false, merge: true })) {
    const flaw = yamlFaultOf(document, text);
    if (flaw) {
      problems.push(`${at(flaw.offset)}: ${flaw.message}.`);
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
  if (problems.length > 0) throw new SpaceError("invalid_request", problems.map(onOneLine).join("\n"));
  return found;
}

/** A key can hold a line break, or whatever else would not show. */
function onOneLine(problem: string): string {
  return problem.replace(
    /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\u00a0]/gu,
    (hidden) => `\\u{${(hidden.codePointAt(0) ?? 0).toString(16)}}`,
  );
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
