/** The filters that make text. */
import { SPACE } from "@taskflow/sdk/jinja/tokens";
import { Escaped, escapeHtml, escapeUrl } from "../../escape.js";
import { Fragment, Identifier, HOLE } from "../../fragment.js";
import { encodeMasked } from "../../masking.js";
import { fromFragment } from "../convert.js";
import { refuse } from "../error.js";
import { callable, type Callable } from "../python/callable.js";
import { dictOf, isCollection, pairsOf, Tuple } from "../python/containers.js";
import { writeJson } from "../python/json.js";
import { escape, markedLike, Markup } from "../python/markup.js";
import { operate } from "../python/operators.js";
import { capitalize, center, replace, splitLines, strip } from "../python/strings.js";
import { countOf, defined, isTruthy, itemsOf, Marked, print, textOf, type Value } from "../python/values.js";

/** Changes a value's text. What a macro gave stays the author's text, if the change leaves the values in it alone. */
function changed(value: Value, change: (text: string) => string): Value {
  const text = change(print(value));
  if (!(value instanceof Marked && value.carried instanceof Fragment)) return markedLike(value, text);
  const holes = value.carried.parts.filter((part) => typeof part !== "string");
  const pieces = change(value.carried.join(() => HOLE)).split(HOLE);
  const kept = new Fragment();
  for (const [at, piece] of pieces.entries()) kept.parts.push(piece, ...holes.slice(at, at + 1));
  return pieces.length === holes.length + 1 && kept.toString() === text ? fromFragment(kept) : text;
}

const onText = (change: (text: string) => string): Callable => callable("value", (value) => changed(value, change));

function indent(value: Value, width: Value = 4n, first: Value = false, blank: Value = false): Value {
  const margin = typeof width === "string" ? width : textOf(operate("*", " ", width));
  const change = (text: string): string =>
    splitLines(`${text}\n`)
      .map((line, at) => ((at === 0 ? isTruthy(first) : line !== "" || isTruthy(blank)) ? margin + line : line))
      .join("\n");
  return margin.trim() === "" ? changed(value, change) : markedLike(value, change(textOf(value)));
}

function truncate(
  value: Value,
  length: Value = 255n,
  killsWords: Value = false,
  end: Value = "...",
  leeway: Value = null,
): Value {
  const characters = Array.from(textOf(value));
  const room = countOf(length) - itemsOf(end).length;
  if (room < 0) refuse("truncate's length must be at least that of its end.");
  if (characters.length <= countOf(length) + countOf(leeway ?? 5n)) return value;
  const kept = characters.slice(0, room).join("");
  const cut = isTruthy(killsWords) || !kept.includes(" ") ? kept : kept.slice(0, kept.lastIndexOf(" "));
  return operate("+", markedLike(value, cut), end);
}

function urlencode(value: Value): Marked {
  const inPath = (text: string): string => escapeUrl(text).replaceAll("%2F", "/");
  const inQuery = (part: Value): string => encodeMasked(print(part), (text) => escapeUrl(text).replaceAll("%20", "+"));
  const text = isCollection(value)
    ? pairsOf(value)
        .map((pair) => pair.map(inQuery).join("="))
        .join("&")
    : encodeMasked(print(value), inPath);
  return new Marked(text, new Escaped("url", text));
}

function tojson(value: Value, indent?: Value): Markup {
  return new Markup(writeJson(value, { indent, sortsKeys: true, escaped: /[^ -~]|[<>&']/g }), false);
}

function identifier(name: Value): Marked {
  const text = print(defined(name) ?? "");
  return new Marked(text, new Identifier([text]));
}

const WORDS = new RegExp(`[^-${SPACE}({[<]+`, "g");
const titleWord = ([first = "", ...rest]: string): string => first.toUpperCase() + rest.join("").toLowerCase();

export const TEXT_FILTERS = {
  string: callable("value", (value) => (value instanceof Marked ? value : print(value))),
  upper: onText((text) => text.toUpperCase()),
  lower: onText((text) => text.toLowerCase()),
  capitalize: onText(capitalize),
  title: callable("value", (value) => print(value).replaceAll(WORDS, titleWord)),
  trim: callable("value chars?", (value, chars) => changed(value, (text) => strip(text, chars))),
  center: callable("value width?", (value, width = 80n) => changed(value, (text) => center(text, countOf(width)))),
  indent: callable("value width? first? blank?", indent),
  truncate: callable("value length? killwords? end? leeway?", truncate),
  replace: callable("value old new count?", (value, old, next, count = null) =>
    replace(print(value), print(old), print(next), countOf(count ?? -1n)),
  ),
  format: callable("value * **", (value, args, keywords) => {
    if (isTruthy(args) && isTruthy(keywords)) refuse("format takes either values or keywords.");
    return operate(
      "%",
      value instanceof Markup ? value : print(value),
      isTruthy(keywords) ? dictOf(keywords) : new Tuple(itemsOf(args)),
    );
  }),
  escape: callable("value", escape),
  e: callable("value", escape),
  forceescape: callable("value", (value) => new Markup(escapeHtml(print(value)))),
  safe: callable("value", (value) => new Markup(print(value))),
  urlencode: callable("value", urlencode),
  tojson: callable("value indent?", tojson),
  ident: callable("value", (value) => (isCollection(value) ? itemsOf(value).map(identifier) : identifier(value))),
  raw: callable("value", (value) => fromFragment(new Fragment(print(value)))),
};
