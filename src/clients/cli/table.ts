const borders = ["top", "bottom"]
  .flatMap((edge) => [edge, `${edge}-mid`, `${edge}-left`, `${edge}-right`])
  .concat("left", "left-mid", "mid", "mid-mid", "right", "right-mid");

/** Plain columns as kubectl prints them, which `awk` and `grep` can read too. */
export async function formatTable(head: string[], rows: string[][]): Promise<string> {
  const { default: Table } = await import("cli-table3");
  const table = new Table({
    head,
    chars: { ...Object.fromEntries(borders.map((border) => [border, ""])), middle: "   " },
    style: { head: [], border: [], "padding-left": 0, "padding-right": 0 },
  });
  for (const row of rows) table.push(row);
  return table.toString().replace(/ +$/gm, "");
}
