import { z } from "zod";

type JsonSchema = z.core.JSONSchema.JSONSchema;

export interface CelRule {
  rule: string;
  message: string;
  fieldPath?: string;
}

/** The dialect of OpenAPI that a CRD takes. */
export interface StructuralSchema {
  properties?: Record<string, StructuralSchema>;
  "x-kubernetes-validations"?: CelRule[];
  [keyword: string]: unknown;
}

/** Keywords that mean the same in both dialects. */
const sharedKeywords = new Set([
  ..."description type format enum default required minimum maximum minLength maxLength pattern".split(" "),
  ..."minItems maxItems x-kubernetes-validations".split(" "),
]);

const dateTimeForm = "^[0-9-]{10}T[0-9:]{8}(\\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$";

/** Throws on what it cannot translate, so that kubectl never accepts in silence what zod would refuse. */
export function structuralSchema(schema: z.ZodType): StructuralSchema {
  const { $schema, ...json } = z.toJSONSchema(schema, { io: "input" });
  return translate(json);
}

function translate(json: JsonSchema | boolean | (JsonSchema | boolean)[]): StructuralSchema {
  if (typeof json === "boolean" || Array.isArray(json)) throw new Error("A CRD needs one type for every value.");
  const { properties, additionalProperties, propertyNames, items, anyOf, allOf, not, ...keywords } = json;
  const unknown = Object.keys(keywords).find((keyword) => !sharedKeywords.has(keyword));
  if (unknown) throw new Error(`The JSON Schema keyword ${unknown} has no translation for CRDs yet.`);

  // zod spells a date out as a pattern too long to read. The format does its work, once the form is held to zod's.
  if (keywords.format === "date-time") keywords.pattern = dateTimeForm;
  return {
    ...keywords,
    ...(anyOf && intOrString(anyOf)),
    ...(allOf && { allOf: allOf.map(limitsOf) }),
    ...(items && { items: translate(items) }),
    ...(properties && {
      properties: Object.fromEntries(Object.entries(properties).map(([name, each]) => [name, translate(each)])),
    }),
    // `false` is not allowed, nor needed: kubectl has the server refuse unknown fields.
    ...(additionalProperties && { additionalProperties: translate(additionalProperties) }),
    ...(propertyNames && { "x-kubernetes-validations": [keyRule(translate(propertyNames))] }),
    ...(not && { "x-kubernetes-validations": [notBothRule(not)] }),
  };
}

/** The one union that a CRD allows. Each branch's limits apply only to values of its type, so they can be merged. */
function intOrString(branches: JsonSchema[]): StructuralSchema {
  if (branches.map(({ type }) => type).join() !== "integer,string") {
    throw new Error("The only union that a CRD allows is an integer or a string.");
  }
  const limits = branches.flatMap((branch) => Object.entries(limitsOf(withoutConst(branch))));
  return { "x-kubernetes-int-or-string": true, ...Object.fromEntries(limits) };
}

/** As an `enum`, a string would rule the integers out. */
function withoutConst({ const: only, ...branch }: JsonSchema): JsonSchema {
  return only === undefined ? branch : { ...branch, pattern: `^${String(only).replace(/\W/g, "\\$&")}$` };
}

/** A branch may limit a value, but only its parent may give the type. */
function limitsOf({ type, ...limits }: JsonSchema): StructuralSchema {
  return translate(limits);
}

const Pair = z.strictObject({ required: z.tuple([z.string(), z.string()]) });

/** A CRD could take the `not` as it is, but its refusal would name no field. */
function notBothRule(excluded: unknown): CelRule {
  const [a, b] = Pair.parse(excluded).required;
  return { rule: `!has(self.${a}) || !has(self.${b})`, message: `Give ${a} or ${b}, not both` };
}

const KeyLimits = z.strictObject({ type: z.literal("string"), maxLength: z.int(), pattern: z.string() });

/** CRDs have no `propertyNames`. */
function keyRule(keys: StructuralSchema): CelRule {
  const { maxLength, pattern } = KeyLimits.parse(keys);
  return {
    rule: `self.all(key, size(key) <= ${maxLength} && key.matches(${JSON.stringify(pattern)}))`,
    message: `Each name must match ${pattern} and have at most ${maxLength} characters`,
  };
}
