import { isDeepStrictEqual } from "node:util";

type Fields = Record<string, unknown>;

function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The JSON Merge Patch (RFC 7396) that turns `current` into `desired`. It is empty if they are alike. */
export function mergePatchBetween(current: Fields, desired: Fields): Fields {
  const names = new Set([...Object.keys(current), ...Object.keys(desired)]);
  return Object.fromEntries(
    [...names]
      .filter((name) => !isDeepStrictEqual(current[name], desired[name]))
      .map((name) => {
        const [was, is] = [current[name], desired[name]];
        return [name, isFields(was) && isFields(is) ? mergePatchBetween(was, is) : (is ?? null)];
      }),
  );
}
