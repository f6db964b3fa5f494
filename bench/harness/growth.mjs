// Times a job at a usual size and at ten times that, to show what grows faster than its work.
import { count, duration, figure, repeated, table } from "./table.mjs";

/**
 * A case is `[name, size, measure]`. `#` in the name stands for the size, and `measure(size)` gives `{ seconds }`.
 */
export async function growthTable(bench, title, cases) {
  const rows = [];
  for (const [name, usual, measure] of cases.filter(([name]) => bench.wantsRow(`${title} ${name}`))) {
    const size = bench.size(usual);
    const label = (n) => name.replace("#", count(n));
    const at = (n) => repeated(label(n), bench.repeat, () => measure(n));
    rows.push(growthRow(label(size), await at(size), await at(10 * size)));
  }
  return rows.length > 0 ? table([title, "Time", "At ten times the size", "Growth"], rows) : "";
}

export const growthRow = (name, usual, tenfold) => [
  name,
  duration(usual.seconds),
  duration(tenfold.seconds),
  `${figure(tenfold.seconds / usual.seconds)}x`,
];
