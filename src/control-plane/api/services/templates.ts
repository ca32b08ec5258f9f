import { SpaceError } from "../../../resources/errors.ts";
import type { ObjectKey } from "../../../resources/kind.ts";
import {
  baseTemplateName,
  type Template,
  type TemplateSpec,
  type TemplateStatus,
} from "../../../resources/template.ts";
import type { ListOptions, Page } from "../../../storage/store/store.ts";
import type { Collection } from "./collection.ts";
import { pageByName } from "./paging.ts";

/** Stands for `base` while no stored template shadows it. */
export const builtIn = "built-in";
export type TemplateOrBuiltIn = Template | typeof builtIn;

export class Templates {
  constructor(readonly objects: Collection<TemplateSpec, TemplateStatus>) {}

  async get(key: ObjectKey): Promise<TemplateOrBuiltIn> {
    return key.name === baseTemplateName ? ((await this.objects.find(key)) ?? builtIn) : this.objects.get(key);
  }

  /** For a caller that means to change it. */
  async getStored(key: ObjectKey): Promise<Template> {
    const template = await this.get(key);
    if (template !== builtIn) return template;
    throw new SpaceError("conflict", `The template ${key.name} is built in. Create one of that name to shadow it.`);
  }

  /** Paged here, by name, because the store knows nothing of `base`. A tenant has few templates. */
  async list(tenant: string, options: ListOptions): Promise<Page<TemplateOrBuiltIn>> {
    const { labels } = options;
    const { items } = await this.objects.list(tenant, { labels });
    const byName = new Map<string, TemplateOrBuiltIn>(labels ? [] : [[baseTemplateName, builtIn]]);
    for (const template of items) byName.set(template.metadata.name, template);
    return pageByName(byName, options);
  }
}
