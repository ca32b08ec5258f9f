import { z } from "zod";
import { SpaceError, type ErrorCode, type FieldError } from "../../../resources/errors.ts";

/** A reply stays small however much is wrong with the request. */
const mostErrors = 20;
const longestField = 200;

export function fieldErrors(code: ErrorCode, fields: FieldError[]): SpaceError {
  return new SpaceError(code, fields.map(({ field, message }) => `${field}: ${message}`).join(" "), { fields });
}

export function fieldError(code: ErrorCode, field: string, message: string): SpaceError {
  return fieldErrors(code, [{ field, message }]);
}

/** Parses `value`, or throws an error that names each faulty field and its remedy. `whole` names the value itself. */
export function validate<T>(schema: z.ZodType<T>, value: unknown, whole: string): T {
  const result = schema.safeParse(value, { error: remedyFor });
  if (result.success) return result.data;
  const faults = result.error.issues.slice(0, mostErrors).flatMap(faultsOf).slice(0, mostErrors);
  throw fieldErrors(
    "invalid_request",
    faults.map(({ path, message }) => ({
      field: path.join(".").slice(0, longestField) || whole,
      message: `${message}.`,
    })),
  );
}

function faultsOf(issue: z.core.$ZodIssue): { path: PropertyKey[]; message: string }[] {
  const { path, message } = issue;
  if (issue.code === "unrecognized_keys") return issue.keys.map((key) => ({ path: [...path, key], message }));
  if (issue.code === "invalid_key") return issue.issues.map((inner) => ({ path, message: inner.message }));
  return [{ path, message }];
}

const typeNames: Record<string, string> = {
  array: "an array",
  boolean: "true or false",
  int: "a whole number",
  object: "an object",
  record: "an object",
};

const units: Record<string, string> = { string: " characters", array: " items" };

/** Words for the faults that a schema has none of its own for. */
function remedyFor(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case "unrecognized_keys":
      return issue.inst instanceof z.ZodObject
        ? `Remove this unknown field. The known ones are ${Object.keys(issue.inst.shape).join(", ")}`
        : undefined;
    case "invalid_type": {
      const type = typeNames[issue.expected] ?? `a ${issue.expected}`;
      return issue.input === undefined ? `This is required. Give ${type}` : `Give ${type}`;
    }
    case "invalid_value":
      return `Use one of ${issue.values.join(", ")}`;
    case "too_big":
      return `Use at most ${issue.maximum}${units[issue.origin] ?? ""}`;
    case "too_small":
      return issue.origin in units && issue.minimum === 1
        ? "Give a value that is not empty"
        : `Use at least ${issue.minimum}${units[issue.origin] ?? ""}`;
    default:
      return undefined;
  }
}
