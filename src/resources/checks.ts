import type { z } from "zod";

/** One demand on a value, given twice because JSON Schema cannot carry a refinement to a CRD. */
export interface Check<T> {
  holds: (value: T) => boolean;
  /** The same in CEL. */
  rule: string;
  message: string;
}

/** REST and kubectl then refuse the same values in the same words. A CRD's `pattern` would show only itself. */
export function withChecks<Schema extends z.ZodType>(schema: Schema, checks: Check<z.output<Schema>>[]): Schema {
  return checks
    .reduce((checked, { holds, message }) => checked.refine(holds, { error: message, abort: true }), schema)
    .meta({ "x-kubernetes-validations": checks.map(({ rule, message }) => ({ rule, message })) });
}

/** The pattern must mean the same to RE2, and gets no flags there. */
export function matches(pattern: RegExp, message: string): Check<string> {
  return { holds: (text) => pattern.test(text), rule: `self.matches(r"${pattern.source}")`, message };
}

export function avoids(pattern: RegExp, message: string): Check<string> {
  return { holds: (text) => !pattern.test(text), rule: `!${matches(pattern, message).rule}`, message };
}
