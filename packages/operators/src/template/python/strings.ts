/** The methods of a Python string. Positions and lengths count code points. */
import { SPACE } from "@taskflow/sdk/jinja/tokens";
import { refuse } from "../error.js";
import { method, type Members } from "./callable.js";
import { Tuple } from "./containers.js";
import { pad } from "./format.js";
import { countOf, isTruthy, itemsOf, print, textOf, type Value } from "./values.js";

const ONLY_SPACE = new RegExp(`^[${SPACE}]+$`);
const WORDS = new RegExp(`[^${SPACE}]+`, "g");
const BREAKS = String.raw`\n-\r\x1c-\x1e\x85\u2028\u2029`;
const LINES = new RegExp(`([^${BREAKS}]*)(?:\r\n|[${BREAKS}]|$)`, "g");

/** Removes `characters`, or white space, from the ends of a text. */
export function strip(text: string, characters: Value = null, ends: "both" | "start" | "end" = "both"): string {
  const set = characters === null ? undefined : new Set(textOf(characters));
  const stays = (char: string): boolean => !(set ? set.has(char) : ONLY_SPACE.test(char));
  const chars = Array.from(text);
  const [first, last] = [chars.findIndex(stays), chars.findLastIndex(stays)];
  return first === -1 ? "" : chars.slice(ends === "end" ? 0 : first, ends === "start" ? undefined : last + 1).join("");
}

export function replace(text: string, old: string, replacement: string, count = -1): string {
  const pieces = old === "" ? ["", ...Array.from(text), ""] : text.split(old);
  if (count < 0 || count >= pieces.length - 1) return pieces.join(replacement);
  return pieces.slice(0, count + 1).join(replacement) + old + pieces.slice(count + 1).join(old);
}

export function splitLines(text: string, keepsEnds = false): string[] {
  return [...text.matchAll(LINES)].filter(([line]) => line).map(([line, content = ""]) => (keepsEnds ? line : content));
}

function separatorOf(value: Value): string {
  return textOf(value) || refuse("a separator cannot be empty.");
}

function split(text: string, separator: Value = null, limit: Value = -1n): string[] {
  const most = countOf(limit) < 0 ? Infinity : countOf(limit);
  if (separator === null) {
    const words = [...text.matchAll(WORDS)];
    const rest = words[most];
    return [...words.slice(0, most).map(([word]) => word), ...(rest ? [text.slice(rest.index)] : [])];
  }
  const parts = text.split(separatorOf(separator));
  return parts.length > most ? [...parts.slice(0, most), parts.slice(most).join(textOf(separator))] : parts;
}

export const reversed = (text: string): string => Array.from(text).reverse().join("");

function splitFromEnd(text: string, separator: Value = null, limit: Value = -1n): string[] {
  return split(reversed(text), separator === null ? null : reversed(textOf(separator)), limit)
    .map(reversed)
    .reverse();
}

/** Upper and title case differ for a few letters, such as ß, and JavaScript has only the first. */
export function capitalize(text: string): string {
  const [first = ""] = text;
  const [head = "", ...tail] = first.toUpperCase();
  if (/[\u0149\u01c4-\u01cc\u01f1-\u01f3\u1f80-\u1fff]/.test(first)) refuse(`cannot put "${first}" in title case.`);
  const title = /\p{Script=Georgian}/u.test(first) ? first : head + tail.join("").toLowerCase();
  return title + text.toLowerCase().slice(first.toLowerCase().length);
}

const title = (text: string): string => text.replaceAll(/\p{Cased}+/gu, capitalize);

export function center(text: string, width: number, fill = " "): string {
  const { length } = Array.from(text);
  // With an odd gap, Python puts the spare character first if the width is odd.
  const isSpareFirst = width > length && width % 2 === 1 && length % 2 === 0;
  return isSpareFirst ? fill + pad(text, width - 1, "^", fill) : pad(text, width, "^", fill);
}

/** The part that a method's `start` and `end` name, and where it starts. It is absent if `start` lies past `end`. */
function span(text: string, start: Value = null, end: Value = null): [part: string | undefined, from: number] {
  if (start === null && end === null) return [text, 0];
  const chars = Array.from(text);
  const place = (bound: number): number => (bound < 0 ? Math.max(bound + chars.length, 0) : bound);
  const [from, to] = [
    place(countOf(start ?? 0n)),
    Math.min(end === null ? Infinity : place(countOf(end)), chars.length),
  ];
  return [from > to ? undefined : chars.slice(from, to).join(""), from];
}

function finder(search: "indexOf" | "lastIndexOf", mustFind: boolean): (text: string) => Value {
  return method("sub start? end?", (text: string, sub, start, end) => {
    const [part, from] = span(text, start, end);
    const at = part?.[search](textOf(sub)) ?? -1;
    if (at === -1) return mustFind ? refuse("the string does not hold that text.") : -1n;
    return BigInt(from + Array.from(part?.slice(0, at) ?? "").length);
  });
}

function affixTest(test: "startsWith" | "endsWith"): (text: string) => Value {
  return method("affix start? end?", (text: string, affix, start, end) => {
    const affixes = affix instanceof Tuple || Array.isArray(affix) ? itemsOf(affix) : [affix];
    return affixes.some((each) => span(text, start, end)[0]?.[test](textOf(each)));
  });
}

function partitioner(search: "indexOf" | "lastIndexOf"): (text: string) => Value {
  return method("sep", (text: string, given) => {
    const separator = separatorOf(given);
    const at = text[search](separator);
    if (at === -1) return new Tuple(search === "indexOf" ? [text, "", ""] : ["", "", text]);
    return new Tuple([text.slice(0, at), separator, text.slice(at + separator.length)]);
  });
}

export const isLower = (text: string): boolean => /\p{Lowercase}/u.test(text) && !/[\p{Uppercase}\p{Lt}]/u.test(text);
export const isUpper = (text: string): boolean => /\p{Uppercase}/u.test(text) && !/[\p{Lowercase}\p{Lt}]/u.test(text);

const simple = (run: (text: string) => Value): ((text: string) => Value) => method("", run);
const matches = (pattern: RegExp): ((text: string) => Value) => simple((text) => pattern.test(text));

export const STRING_MEMBERS: Members<string> = {
  upper: simple((text) => text.toUpperCase()),
  lower: simple((text) => text.toLowerCase()),
  casefold: simple((text) => Array.from(text, (char) => char.toUpperCase().toLowerCase()).join("")),
  capitalize: simple(capitalize),
  title: simple(title),
  swapcase: simple((text) =>
    text.replaceAll(/(\p{Uppercase}+)|\p{Lowercase}+/gu, (run, upper) =>
      upper ? run.toLowerCase() : run.toUpperCase(),
    ),
  ),
  strip: method("chars?", (text, chars) => strip(text, chars)),
  lstrip: method("chars?", (text, chars) => strip(text, chars, "start")),
  rstrip: method("chars?", (text, chars) => strip(text, chars, "end")),
  removeprefix: method("prefix", (text, prefix) =>
    text.slice(text.startsWith(textOf(prefix)) ? textOf(prefix).length : 0),
  ),
  removesuffix: method("suffix", (text, suffix) =>
    text.endsWith(textOf(suffix)) ? text.slice(0, text.length - textOf(suffix).length) : text,
  ),
  replace: method("old new count?", (text, old, next, count = -1n) =>
    replace(text, textOf(old), textOf(next), countOf(count)),
  ),
  split: method("sep? maxsplit?", split),
  rsplit: method("sep? maxsplit?", splitFromEnd),
  splitlines: method("keepends?", (text, keepsEnds = false) => splitLines(text, isTruthy(keepsEnds))),
  partition: partitioner("indexOf"),
  rpartition: partitioner("lastIndexOf"),
  join: method("items", (text, items) => itemsOf(items).map(print).join(text)),
  startswith: affixTest("startsWith"),
  endswith: affixTest("endsWith"),
  find: finder("indexOf", false),
  rfind: finder("lastIndexOf", false),
  index: finder("indexOf", true),
  rindex: finder("lastIndexOf", true),
  count: method("sub start? end?", (text, sub, start, end) => {
    const [part] = span(text, start, end);
    if (part === undefined) return 0n;
    return BigInt(textOf(sub) === "" ? Array.from(part).length + 1 : part.split(textOf(sub)).length - 1);
  }),
  ljust: method("width fillchar?", (text, width, fill = " ") => pad(text, countOf(width), "<", textOf(fill))),
  rjust: method("width fillchar?", (text, width, fill = " ") => pad(text, countOf(width), ">", textOf(fill))),
  center: method("width fillchar?", (text, width, fill = " ") => center(text, countOf(width), textOf(fill))),
  zfill: method("width", (text, width) => {
    const sign = /^[+-]/.test(text) ? text.charAt(0) : "";
    return sign + pad(text.slice(sign.length), countOf(width) - sign.length, ">", "0");
  }),
  isdigit: matches(/^[\p{Nd}²³¹⁰⁴-⁹₀-₉①-⑨]+$/u),
  isdecimal: matches(/^\p{Nd}+$/u),
  isnumeric: matches(/^\p{N}+$/u),
  isalpha: matches(/^\p{L}+$/u),
  isalnum: matches(/^[\p{L}\p{N}]+$/u),
  isascii: matches(/^\p{ASCII}*$/u),
  isidentifier: matches(/^[\p{XID_Start}_]\p{XID_Continue}*$/u),
  isspace: matches(ONLY_SPACE),
  islower: simple(isLower),
  isupper: simple(isUpper),
  istitle: simple((text) => /\p{Cased}/u.test(text) && title(text) === text),
};
