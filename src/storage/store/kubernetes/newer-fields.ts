// An upgrade replaces the CRDs before the roles, so for a while a spec may have fields that this code has never heard of.
import type { z } from "zod";

export interface NewerField {
  path: PropertyKey[];
  value: unknown;
}

/** The fields of `spec` that `schema` refuses only for not knowing them. */
export function newerFields(schema: z.ZodType, spec: unknown): NewerField[] {
  const issues = schema.safeParse(spec).error?.issues ?? [];
  return issues
    .flatMap((issue) => (issue.code === "unrecognized_keys" ? issue.keys.map((key) => [...issue.path, key]) : []))
    .map((path) => ({ path, value: path.reduce(child, spec) }));
}

export function withoutFields(spec: unknown, fields: NewerField[]): unknown {
  return edited(spec, fields, (parent, key) => Reflect.deleteProperty(parent, key));
}

/** A field whose parent has been removed goes with it. */
export function withFields(spec: unknown, fields: NewerField[]): unknown {
  return edited(spec, fields, (parent, key, value) => Reflect.set(parent, key, value));
}

function edited(spec: unknown, fields: NewerField[], edit: (parent: object, key: PropertyKey, value: unknown) => void) {
  const copy = structuredClone(spec);
  for (const { path, value } of fields) {
    const [parent, key] = [path.slice(0, -1).reduce(child, copy), path.at(-1)];
    if (isObject(parent) && key !== undefined) edit(parent, key, value);
  }
  return copy;
}

function child(parent: unknown, key: PropertyKey): unknown {
  return isObject(parent) ? Reflect.get(parent, key) : undefined;
}

function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null;
}
