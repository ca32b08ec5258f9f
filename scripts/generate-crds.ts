import { stringify } from "yaml";
import { group, isNamedByLabel, Name, version, type Kind } from "../src/resources/kind.ts";
import { kinds } from "../src/resources/kinds.ts";
import { structuralSchema, type CelRule, type StructuralSchema } from "./structural-schema.ts";

const banner = "# Generated from src/resources by `npm run generate`. Do not edit.\n";

/** The content of each CRD file, by its path from the project's root. */
export function generateCrds(): Record<string, string> {
  return Object.fromEntries(
    kinds.map((kind) => [
      `crds/${kind.plural}.${group}.yaml`,
      // Kubernetes reads YAML 1.1, where more bare words are booleans.
      banner + stringify(crdOf(kind), { version: "1.1", lineWidth: 0, aliasDuplicateObjects: false }),
    ]),
  );
}

function crdOf(kind: Kind) {
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${kind.plural}.${group}` },
    spec: {
      group,
      scope: kind.scope,
      names: { kind: kind.kind, plural: kind.plural, singular: kind.kind.toLowerCase(), categories: ["space"] },
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: kind.columns,
          schema: { openAPIV3Schema: schemaOf(kind) },
        },
      ],
    },
  };
}

function schemaOf(kind: Kind): StructuralSchema {
  const specIsOptional = kind.spec.safeParse({}).success;
  return {
    description: kind.description,
    type: "object",
    ...(!specIsOptional && { required: ["spec"] }),
    properties: {
      apiVersion: { type: "string" },
      kind: { type: "string" },
      metadata: {
        type: "object",
        ...(isNamedByLabel(kind) && { properties: { name: structuralSchema(Name) } }),
      },
      spec: {
        ...structuralSchema(kind.spec),
        // The server fills defaults in only beneath an object that exists.
        ...(specIsOptional && { default: kind.spec.parse({}) }),
        ...(kind.immutable.length > 0 && {
          "x-kubernetes-validations": kind.immutable.map((field) => immutable(kind, field)),
        }),
      },
      status: { ...structuralSchema(kind.status), default: kind.status.parse({}) },
    },
  };
}

/** The rule sits on the spec, since one on the field would not run when the field is added or removed. */
function immutable({ kind }: Kind, field: string): CelRule {
  const paths = field.split(".").map((_name, index, names) => names.slice(0, index + 1).join("."));
  const isIn = (root: string) => paths.map((path) => `has(${root}.${path})`).join(" && ");
  return {
    rule: `${isIn("self")} ? ${isIn("oldSelf")} && self.${field} == oldSelf.${field} : !(${isIn("oldSelf")})`,
    message: `It cannot change. Create a new ${kind} instead`,
    fieldPath: `.${field}`,
  };
}
