/** JSON as Python reads and writes it. Unlike `JSON.parse`, it keeps `1.0` a float and keys in their order. */
import { encodeMasked } from "../../masking.js";
import { Moment } from "../dates/moment.js";
import { refuse } from "../error.js";
import { sorted } from "./compare.js";
import { Dict, Tuple } from "./containers.js";
import {
  checkedLength,
  countOf,
  isNumeric,
  itemsOf,
  kindOf,
  plain,
  represent,
  textOf,
  unnamed,
  type Value,
} from "./values.js";

const TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]|[^\s,:[\]{}"]+/g;

/** The value of a JSON text, or `undefined` if it is not JSON. */
export function readJson(text: string): Value | undefined {
  try {
    JSON.parse(text);
  } catch {
    return undefined;
  }
  const open: Value[][] = [[]];
  for (const [token] of text.matchAll(TOKENS)) {
    if (token === "[" || token === "{") {
      open.push([]);
      continue;
    }
    let value: Value;
    if (token === "]") value = open.pop() as Value[];
    else if (token === "}") value = dictFrom(open.pop() as Value[]);
    else value = /^-?\d+$/.test(token) ? BigInt(token) : (JSON.parse(token) as Value);
    open.at(-1)?.push(value);
  }
  return open[0]?.[0];
}

function dictFrom(keysAndValues: readonly Value[]): Dict {
  const dict = new Dict();
  for (let at = 0; at < keysAndValues.length; at += 2) dict.set(keysAndValues[at]!, keysAndValues[at + 1]!);
  return dict;
}

/** The options of Python's `json.dumps`. */
export interface JsonStyle {
  indent?: Value;
  sortsKeys: boolean;
  /** The characters to write as `\u0000`, beyond those that JSON requires. */
  escaped: RegExp | undefined;
  separators?: [item: string, key: string];
}

const unicodeEscape = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;

function scalar(value: null | boolean | bigint | number): string {
  return typeof value === "number" && Number.isFinite(value) ? represent(value) : String(value);
}

export function writeJson(root: Value, { indent = null, sortsKeys, escaped, separators }: JsonStyle): string {
  const step = indent === null || typeof indent === "string" ? indent : " ".repeat(checkedLength(countOf(indent)));
  const [comma, colon] = separators ?? [step === null ? ", " : ",", ": "];
  const encode = (text: string): string => {
    const inside = JSON.stringify(text).slice(1, -1);
    return escaped ? inside.replaceAll(escaped, unicodeEscape) : inside;
  };
  const quote = (text: string): string => `"${encodeMasked(text, encode)}"`;

  const write = (given: Value, margin: string): string => {
    const value = plain(given);
    if (value === null || isNumeric(value)) return scalar(value);
    if (typeof value === "string") return quote(value);
    // Python refuses a date. Here params and XComs may hold them.
    if (value instanceof Moment) return quote(value.toJSON());
    const inner = margin + (step ?? "");
    const wrap = (opening: string, items: string[], closing: string): string =>
      opening + (items.length > 0 ? inner + items.join(comma + inner) + margin : "") + closing;
    if (Array.isArray(value) || value instanceof Tuple) {
      return wrap(
        "[",
        itemsOf(value).map((item) => write(item, inner)),
        "]",
      );
    }
    if (!(value instanceof Dict)) return refuse(`JSON cannot hold ${kindOf(value)}.`);
    const entries = sortsKeys ? sorted(value.entries(true), ([key]) => key) : value.entries();
    const name = (key: Value): string => (key === null || isNumeric(key) ? quote(scalar(key)) : quote(textOf(key)));
    return wrap(
      "{",
      entries.map(([key, field]) => name(unnamed(key)) + colon + write(field, inner)),
      "}",
    );
  };
  return write(root, step === null ? "" : "\n");
}
