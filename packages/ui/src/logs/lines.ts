import type { LogRange } from "@taskflow/server/api/types";

/** The most bytes of a log that the page holds at once. */
const WINDOW_BYTES = 1 << 20;

/** One line of a log. */
export interface Line {
  /** Stays the same while the line is held. */
  key: string;
  text: string;
}

/**
 * Adds a range that touches one end of `ranges`, and drops ranges from the other end to stay within `limit` bytes.
 * A range that is empty or touches neither end, as a late answer may, changes nothing.
 */
export function extend(ranges: readonly LogRange[], range: LogRange, limit = WINDOW_BYTES): readonly LogRange[] {
  if (range.start === range.end) return ranges;
  if (range.start === ranges.at(-1)!.end) return [...ranges.filter(({ end }) => range.end - end < limit), range];
  if (range.end === ranges[0]!.start) return [range, ...ranges.filter(({ start }) => start - range.start < limit)];
  return ranges;
}

/** The lines of adjoining ranges. A line that was read in two parts is made whole. */
export function linesOf(ranges: readonly LogRange[]): Line[] {
  const lines: Line[] = [];
  let unfinished = false;
  for (const { start, text } of ranges) {
    if (text === "") continue;
    const parts = text.split("\n");
    if (unfinished) lines.at(-1)!.text += parts[0];
    for (let index = unfinished ? 1 : 0; index < parts.length; index++)
      lines.push({ key: `${start}:${index}`, text: parts[index]! });
    unfinished = parts.at(-1) !== "";
    if (!unfinished) lines.pop();
  }
  return lines;
}

/** The position in `lines` of the line that holds the first byte of the range that starts at `offset`. */
export function lineAt(lines: readonly Line[], offset: number): number {
  const own = lines.findIndex(({ key }) => key === `${offset}:0`);
  // A range that starts inside a line adds to the last line of the range before it.
  return own >= 0 ? own : lines.findLastIndex(({ key }) => Number.parseInt(key) < offset);
}

// oxlint-disable-next-line no-control-regex
const TERMINAL_CODES = /\u001B\[[0-?]*[ -/]*[@-~]/g;
const PREFIX = /^(\d{4}-\d\d-\d\dT[\d:.]+Z) (debug|info|warn|error) /i;

/**
 * A line as a terminal would leave it, with the time and level that `context().log` put before it. If `search` is only
 * in a part that a carriage return wrote over, that part is given.
 */
export function parseLine(raw: string, search = ""): { time?: string; level?: string; text: string } {
  const parts = raw.replaceAll(TERMINAL_CODES, "").split("\r").filter(Boolean);
  const wanted = search.toLowerCase();
  const text = parts.findLast((part) => part.toLowerCase().includes(wanted)) ?? parts.at(-1) ?? "";
  const [prefix, time, level] = PREFIX.exec(text) ?? [];
  if (!prefix || Number.isNaN(Date.parse(time!))) return { text };
  return { time: time!, level: level!.toLowerCase(), text: text.slice(prefix.length) };
}
