import { z } from "zod";
import { SpaceError } from "../../resources/errors.ts";
import { apiVersion, ObjectMeta, type Kind, type Resource } from "../../resources/kind.ts";

const Envelope = z.object({ metadata: ObjectMeta, spec: z.unknown().optional(), status: z.unknown().optional() });

/** An object as its kind's schemas read it, with their defaults. Throws `invalid_request` if they refuse it. */
export function decode<Spec, Status>(kind: Kind<Spec, Status>, raw: unknown): Resource<Spec, Status> {
  const parse = <T>(schema: z.ZodType<T>, value: unknown, ...at: string[]): T => {
    const parsed = schema.safeParse(value ?? {});
    if (parsed.success) return parsed.data;
    const fields = parsed.error.issues.map(({ path, message }) => ({ field: [...at, ...path].join("."), message }));
    const problems = fields.map(({ field, message }) => `${field}: ${message}.`).join(" ");
    throw new SpaceError("invalid_request", `The ${kind.kind} is invalid. ${problems}`, { fields });
  };
  const { metadata, spec, status } = parse(Envelope, raw);
  return {
    apiVersion,
    kind: kind.kind,
    metadata,
    spec: parse(kind.spec, spec, "spec"),
    status: parse(kind.status, status, "status"),
  };
}
