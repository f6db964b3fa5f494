/** The filters that lay out text for people. */
import { SPACE } from "@taskflow/sdk/jinja/tokens";
import { refuse } from "../error.js";
import { callable, own } from "../python/callable.js";
import { sorted } from "../python/compare.js";
import { Dict, Tuple } from "../python/containers.js";
import { readFloat, toFloat } from "../python/numbers.js";
import { operate } from "../python/operators.js";
import { splitLines, strip } from "../python/strings.js";
import { countOf, isTruthy, numberOf, print, represent, textOf, type Value } from "../python/values.js";

/** The lines that Python's `textwrap` makes of one. */
function wrap(line: string, width: number, breaksWords: boolean, breaksAtHyphens: boolean): string[] {
  if (breaksAtHyphens && line.length > width && /\S-|-\S/.test(line)) {
    refuse("wordwrap cannot break at hyphens. Pass break_on_hyphens=false.");
  }
  const chunks = (line.match(/[\t ]+|[^\t ]+/g) ?? []).map((chunk) => Array.from(chunk)).reverse();
  const isBlank = (chunk: string[] | undefined): boolean => chunk !== undefined && strip(chunk.join("")) === "";
  const lines: string[] = [];
  while (chunks.length > 0) {
    if (lines.length > 0 && isBlank(chunks.at(-1))) chunks.pop();
    const taken: string[][] = [];
    let room = width;
    for (let next; (next = chunks.at(-1)) && next.length <= room; room -= next.length)
      taken.push(chunks.pop() as string[]);
    const long = chunks.at(-1);
    if (long && long.length > width) {
      if (breaksWords) taken.push(long.splice(0, room));
      else if (taken.length === 0) taken.push(chunks.pop() as string[]);
    }
    if (isBlank(taken.at(-1))) taken.pop();
    if (taken.length > 0) lines.push(taken.flat().join(""));
  }
  return lines;
}

function wordwrap(
  text: Value,
  width: Value = 79n,
  breaksWords: Value = true,
  joint: Value = null,
  atHyphens: Value = true,
): string {
  if (countOf(width) < 1) refuse("wordwrap's width must be at least 1.");
  const lines = (line: string): string[] => wrap(line, countOf(width), isTruthy(breaksWords), isTruthy(atHyphens));
  const between = textOf(joint ?? "\n");
  return splitLines(textOf(text))
    .map((line) => lines(line).join(between))
    .join(between);
}

const ENTITIES: Record<string, string> = {
  "&amp;": "&",
  "&lt;": "<",
  "&gt;": ">",
  "&quot;": '"',
  "&nbsp;": "\xa0",
  "&#34;": '"',
  "&#39;": "'",
};
const WORDS = new RegExp(`[^${SPACE}]+`, "g");

function striptags(value: Value): string {
  const text = print(value).replaceAll(/<!--[^]*?-->|<[^>]*>/g, "");
  return (text.match(WORDS) ?? [])
    .join(" ")
    .replaceAll(/&[#\w]+;?/g, (entity) => own(ENTITIES, entity) ?? refuse(`striptags cannot read ${entity}.`));
}

function withSortedKeys(value: Value): Value {
  if (Array.isArray(value)) return value.map(withSortedKeys);
  if (value instanceof Tuple) return new Tuple(value.values.map(withSortedKeys));
  if (!(value instanceof Dict)) return value;
  return new Dict(sorted(value.entries(true), ([key]) => key).map(([key, field]) => [key, withSortedKeys(field)]));
}

function pprint(value: Value): string {
  const text = represent(withSortedKeys(value));
  return text.length <= 80 ? text : refuse("pprint takes a value that fits one line. Use `| tojson(indent=2)`.");
}

function fileSize(value: Value, isBinary: Value = false): Value {
  const bytes = (typeof value === "string" ? readFloat(value) : undefined) ?? toFloat(numberOf(value));
  const [base, units] = isTruthy(isBinary) ? [1024, "KiB MiB GiB TiB PiB"] : [1000, "kB MB GB TB PB"];
  if (bytes < base) return bytes === 1 ? "1 Byte" : operate("%", "%d Bytes", bytes);
  for (const [at, unit] of units.split(" ").entries()) {
    if (bytes < base ** (at + 2)) return operate("%", `%.1f ${unit}`, (base * bytes) / base ** (at + 2));
  }
  return refuse("filesizeformat takes a size below an exabyte.");
}

export const PROSE_FILTERS = {
  wordcount: callable("value", (value) => BigInt(print(value).match(/[\p{L}\p{N}_]+/gu)?.length ?? 0)),
  wordwrap: callable("value width? break_long_words? wrapstring? break_on_hyphens?", wordwrap),
  filesizeformat: callable("value binary?", fileSize),
  striptags: callable("value", striptags),
  pprint: callable("value", pprint),
};
