import type { Context } from "./context.ts";
import { formatDuration } from "./duration.ts";
import { print, printJson } from "./output.ts";
import { formatTable } from "./table.ts";

/** Each heading, with what goes under it. */
export type Columns<Item> = Record<string, (item: Item, nowMs: number) => string | number | undefined>;

interface Listing<Item> {
  json: boolean | undefined;
  columns: Columns<Item>;
  /** What to say in place of an empty table. */
  none: string;
}

export async function printListing<Item>(context: Context, items: Item[], { json, columns, none }: Listing<Item>) {
  const toRow = (item: Item) => Object.values(columns).map((cell) => String(cell(item, Date.now()) ?? "-"));
  if (json) await printJson({ items });
  else if (items.length === 0) context.progress.say(none);
  else await print(await formatTable(Object.keys(columns), items.map(toRow)));
}

export function age({ createdAt }: { createdAt: string }, nowMs: number): string {
  return formatDuration((nowMs - Date.parse(createdAt)) / 1000);
}
