import { z } from "zod";
import { Labels } from "../../../resources/labels.ts";
import type { ListQuery } from "../../../resources/rest.ts";
import type { ListOptions, Page } from "../../../storage/store/store.ts";
import { fieldError, validate } from "./validation.ts";

const Filter = z.object({ labels: Labels });

export function listOptions({ labels, limit, after }: ListQuery): ListOptions {
  return { labels: labels ? parseSelector(labels) : undefined, limit, after };
}

/** A page of a short list that the store cannot page. Its token is the last name on it. */
export function pageByName<Item>(byName: Map<string, Item>, { limit = Infinity, after = "" }: ListOptions): Page<Item> {
  const rest = [...byName].filter(([name]) => name > after).sort(([a], [b]) => (a < b ? -1 : 1));
  const page = rest.slice(0, limit);
  return { items: page.map(([, item]) => item), next: rest.length > limit ? page.at(-1)?.[0] : undefined };
}

function parseSelector(selector: string): Labels {
  const labels = new Map<string, string>();
  for (const term of selector.split(",")) {
    const [, key, value] = /^([^=!]+)=([^=]*)$/.exec(term) ?? [];
    if (key === undefined || value === undefined || labels.has(key)) {
      throw fieldError("invalid_request", "labels", "Use key=value pairs with commas between them, each key once.");
    }
    labels.set(key, value);
  }
  return validate(Filter, { labels: Object.fromEntries(labels) }, "labels").labels;
}
