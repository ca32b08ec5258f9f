import { z } from "zod";
import { ArgumentText, Env, UserName } from "./command.ts";
import { Condition } from "./conditions.ts";
import type { Kind, Resource } from "./kind.ts";
import { Resources } from "./size.ts";

export const TemplateSpec = z.strictObject({
  resources: Resources.optional().describe("The default size of its sandboxes, and the size of its warm VMs."),
  env: Env.optional().describe("Variables for every command."),
  user: UserName.optional().describe("Who commands run as, and who owns new files. `user` by default."),
  workdir: ArgumentText.max(4095)
    .regex(/^\//, "Use an absolute path")
    .optional()
    .describe("Where commands start and relative paths point. The user's home by default."),
  warmPool: z.int().min(0).max(64).default(0).describe("How many VMs each node keeps restored and waiting."),
});
export type TemplateSpec = z.infer<typeof TemplateSpec>;

export const TemplateStatus = z.object({
  conditions: z.array(Condition).default([]),
  observedGeneration: z.int().optional(),
  warmPool: z
    .int()
    .optional()
    .describe("How many VMs each node keeps warm: what the tenant's quota grants of `spec.warmPool`."),
});
export type TemplateStatus = z.infer<typeof TemplateStatus>;

export type Template = Resource<TemplateSpec, TemplateStatus>;

export const templateKind: Kind<TemplateSpec, TemplateStatus> = {
  kind: "SandboxTemplate",
  plural: "sandboxtemplates",
  scope: "Namespaced",
  description: "What sandboxes start from, and how many are kept warm.",
  spec: TemplateSpec,
  status: TemplateStatus,
  immutable: [],
  columns: [
    { name: "Ready", type: "string", jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
    { name: "Reason", type: "string", jsonPath: '.status.conditions[?(@.type=="Ready")].reason' },
    { name: "Warm", type: "integer", jsonPath: ".spec.warmPool" },
    { name: "Granted", type: "integer", jsonPath: ".status.warmPool" },
    { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
  ],
};

export const baseTemplateName = "base";

/** The spec behind a template's name. Every tenant has `base`, and can shadow it with a template of that name. */
export function resolveTemplate(name: string, stored: Template | undefined): TemplateSpec | undefined {
  return stored?.spec ?? (name === baseTemplateName ? TemplateSpec.parse({}) : undefined);
}
