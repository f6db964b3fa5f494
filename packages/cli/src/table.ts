import { createRequire } from "node:module";
import type { JsonOption } from "./arguments.js";
import { type Colour, note, oneLine, paint, print, printJson } from "./output.js";

/** Users' text is safe here: a cell is always one line of plain text. Nothing is shown as `-`. */
export type Cell = string | number | null | undefined | { text: string; colour: Colour | undefined };

/** Prints rows under their headings, in aligned columns. */
export function printTable(headings: readonly string[], rows: readonly (readonly Cell[])[]): void {
  const heading = headings.map((text): Cell => ({ text, colour: "dim" }));
  const lines = [heading, ...rows].map((row) => row.map(measure));
  const widths = headings.map((_, column) =>
    lines.reduce((widest, line) => Math.max(widest, line[column]?.width ?? 0), 0),
  );
  const aligned = lines.map((line) =>
    line
      .map(({ text, width }, column) => text + " ".repeat(widths[column]! - width))
      .join("  ")
      .trimEnd(),
  );
  print(aligned.join("\n"));
}

/** Prints the items of a list: as an array with `--json`, and otherwise as a table. */
export function printPage<Item>(
  { json }: JsonOption,
  { items, next }: { items: readonly Item[]; next: string | null },
  headings: readonly string[],
  toRow: (item: Item) => readonly Cell[],
): void {
  if (json) printJson(items);
  else printTable(headings, items.map(toRow));
  if (next !== null) note(`These are the first ${items.length}. Raise --limit to see more.`);
}

let library: typeof import("string-width") | undefined;

/** The library takes as long to load as a short command takes to do its work, and most tables never need it. */
function stringWidth(text: string): number {
  library ??= createRequire(import.meta.url)("string-width") as typeof import("string-width");
  return library.default(text);
}

function measure(cell: Cell): { text: string; width: number } {
  const { text, colour } = typeof cell === "object" && cell ? cell : { text: String(cell ?? "-"), colour: undefined };
  const line = oneLine(text, 300);
  return { text: colour ? paint(colour, line) : line, width: /^[ -~]*$/.test(line) ? line.length : stringWidth(line) };
}
