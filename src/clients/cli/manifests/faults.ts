import { isAlias, visit, type Document } from "yaml";
import type { z } from "zod";

// What is wrong with a manifest, in the words of whoever typed it.

export type Path = readonly PropertyKey[];

interface Fault {
  field: Path;
  message: string;
}

interface YamlFault {
  offset: number;
  message: string;
}

/** The first, since the rest mostly follow from it. `text` is the whole file. */
export function yamlFaultOf(document: Document, text: string): YamlFault | undefined {
  const [flaw] = [...document.errors, ...document.warnings];
  if (!flaw) return strayAliasOf(document);
  const [offset] = flaw.pos;
  const line = text.slice(0, offset).split("\n").length;
  // Text that is copied from a web page has these, and they look like any other space.
  if (/^ *\u00a0|[:-]\u00a0/.test(text.split("\n")[line - 1] ?? "")) {
    return { offset, message: "This line has a no-break space. Type a plain one" };
  }
  return { offset, message: flaw.code === "BAD_ALIAS" ? `${flaw.message}. ${quoteStars}` : flaw.message };
}

const quoteStars = "Put a value that starts with * in quotes";

/** YAML takes `host: *.example.com` for an alias, and its parser objects only later, without saying where. */
function strayAliasOf(document: Document): YamlFault | undefined {
  const anchors = new Set<string | undefined>();
  let fault: YamlFault | undefined;
  visit(document, {
    Node(_, node) {
      if (!isAlias(node)) anchors.add(node.anchor);
      else if (!anchors.has(node.source)) {
        fault ??= { offset: node.range?.[0] ?? 0, message: `*${node.source} names no anchor. ${quoteStars}` };
      }
    },
  });
  return fault;
}

const shapes: Record<string, string> = {
  number: "Must be a number, with no quotes and no unit",
  boolean: "Must be true or false, with no quotes",
  array: "Must be a list, such as [a, b]",
  object: "Must hold fields, each as `name: value`",
  record: "Must hold pairs, each as `name: value`",
};

export function explain(issue: z.core.$ZodIssue): Fault[] {
  const { path: field } = issue;
  if (issue.code === "unrecognized_keys") {
    return issue.keys.map((key) => ({ field: [...field, key], message: "Unknown field. Correct it, or remove it" }));
  }
  if (issue.code === "invalid_key") return issue.issues.map(({ message }) => ({ field, message }));
  if (issue.code === "invalid_type") {
    if (issue.input === undefined) return [{ field, message: "Missing. Add it" }];
    if (issue.input === null) return [{ field, message: "Has no value. Give one, or remove it" }];
    const isBareWord = issue.expected === "string" && typeof issue.input !== "object";
    if (isBareWord) return [{ field, message: "Must be text. Put it in quotes" }];
    return [{ field, message: shapes[issue.expected] ?? issue.message }];
  }
  const isFraction = typeof issue.input === "number" && issue.input % 1 > 0;
  if (isFraction && field.at(-1) === "cpu") return [{ field, message: "Put a fraction in quotes" }];
  return [{ field, message: issue.message }];
}
