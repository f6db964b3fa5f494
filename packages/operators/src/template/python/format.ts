/** Python's `"%s" % values` and `"{}".format(values)`. */
import { Moment } from "../dates/moment.js";
import { formatTokens } from "../dates/pendulum-format.js";
import { strftime } from "../dates/strftime.js";
import { refuse } from "../error.js";
import { Dict, dictOf, Range, Tuple } from "./containers.js";
import { isNegative, scaled, toFloat, truncate } from "./numbers.js";
import {
  checkedLength,
  countOf,
  expected,
  isNumeric,
  numberOf,
  plain,
  print,
  represent,
  type Value,
} from "./values.js";

/** Pads a text to `width` characters. `align` is `<`, `>` or `^`. */
export function pad(text: string, width: number, align: string, fill = " "): string {
  const gap = checkedLength(width - Array.from(text).length);
  const before = align === "<" ? 0 : align === ">" ? gap : Math.floor(gap / 2);
  return fill.repeat(before) + text + fill.repeat(gap - before);
}

const cut = (text: string, length: number | undefined): string =>
  length === undefined ? text : Array.from(text).slice(0, length).join("");

function fixed(size: number, precision: number): string {
  const digits = String(scaled(size, precision)).padStart(precision + 1, "0");
  return precision === 0 ? digits : `${digits.slice(0, -precision)}.${digits.slice(-precision)}`;
}

function scientific(size: number, precision: number): [mantissa: string, exponent: number] {
  let exponent = Number(size.toExponential(20).split("e")[1]);
  if (String(scaled(size, precision - exponent)).length > precision + 1) exponent++;
  const digits = String(scaled(size, precision - exponent)).padStart(precision + 1, "0");
  return [digits.replace(/^\d(?=\d)/, "$&."), exponent];
}

const exponentText = (exponent: number): string =>
  `e${exponent < 0 ? "-" : "+"}${String(Math.abs(exponent)).padStart(2, "0")}`;

/** A float without its sign. `type` is `f`, `e`, `g` or `%`, or empty for the form that `"{:.3}"` asks for. */
function floatDigits(size: number, type: string, precision = 6): string {
  if (type === "%") return `${floatDigits(size * 100, "f", precision)}%`;
  if (!Number.isFinite(size)) return represent(size);
  if (type === "f") return fixed(size, precision);
  const decimals = type === "e" ? precision : Math.max(precision - 1, 0);
  const [mantissa, exponent] = scientific(size, decimals);
  if (type === "e") return mantissa + exponentText(exponent);
  const trimmed = (text: string): string => (text.includes(".") ? text.replace(/\.?0*$/, "") : text);
  if (exponent < -4 || exponent > decimals - Number(type === "")) return trimmed(mantissa) + exponentText(exponent);
  const text = trimmed(fixed(size, decimals - exponent));
  return type === "" && !text.includes(".") ? `${text}.0` : text;
}

const BASES: Record<string, number> = { d: 10, b: 2, o: 8, x: 16 };

interface NumberStyle {
  type: string;
  sign: string;
  isAlternate: boolean;
  precision: number | undefined;
}

/** The sign with any `0x`, and the digits. */
function numberParts(value: bigint | number, { type, sign, isAlternate, precision }: NumberStyle): [string, string] {
  const lower = type.toLowerCase();
  const base = BASES[lower];
  let prefix = isNegative(value) ? "-" : sign.replace("-", "");
  let digits: string;
  if (base) {
    if (typeof value !== "bigint") return expected("a whole number", value, "`| int` makes one.");
    digits = (value < 0n ? -value : value).toString(base).padStart(checkedLength(precision ?? 0), "0");
    if (isAlternate && base !== 10) prefix += `0${lower}`;
  } else {
    if (isAlternate) refuse('the "#" flag is not supported for floats.');
    const size = Math.abs(toFloat(value));
    digits = type === "" && precision === undefined ? represent(size) : floatDigits(size, lower, precision);
  }
  return type === lower ? [prefix, digits] : [prefix.toUpperCase(), digits.toUpperCase()];
}

const PERCENT = /%(?:\(([^()]*)\))?([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?[hlL]?([^]?)/g;

export function percentFormat(format: string, values: Value): string {
  const queue = values instanceof Tuple ? [...values.values] : [values];
  const next = (): Value => (queue.length > 0 ? (queue.shift() as Value) : refuse("the format needs more values."));
  const number = (text: string): number => (text === "*" ? countOf(next()) : Number(text));
  const field = (key: string): Value => {
    const value = dictOf(values).get(key);
    queue.length = 0;
    return value === undefined ? refuse(`the format needs a value named "${key}".`) : value;
  };
  const write = (code: string, key: string | undefined, flags: string, ...rest: [string, string, string]): string => {
    if (code === "%%") return "%";
    const [width, precision, type] = [number(rest[0]), rest[1] === undefined ? undefined : number(rest[1]), rest[2]];
    if (!/[srcdiuoxXeEfFgG]/.test(type) || width < 0 || (precision ?? 0) < 0) {
      refuse(`the format has no code ${code}. For a percent sign, write %%.`);
    }
    const value = key === undefined ? next() : field(key);
    const align = flags.includes("-") ? "<" : ">";
    if (type === "c")
      return pad(typeof value === "string" ? value : String.fromCodePoint(countOf(value)), width, align);
    if (type === "s" || type === "r")
      return pad(cut((type === "s" ? print : represent)(value), precision), width, align);
    const sign = flags.includes("+") ? "+" : flags.includes(" ") ? " " : "";
    const style = { type: type.replace(/[iu]/, "d"), sign, isAlternate: flags.includes("#"), precision };
    const [prefix, digits] = numberParts(style.type === "d" ? truncate(numberOf(value)) : numberOf(value), style);
    const isZeroed = flags.includes("0") && align === ">";
    return isZeroed ? prefix + pad(digits, width - prefix.length, ">", "0") : pad(prefix + digits, width, align);
  };
  const text = format.replaceAll(PERCENT, write);
  const mayGoUnused = values instanceof Dict || values instanceof Range || Array.isArray(values);
  return queue.length === 0 || mayGoUnused ? text : refuse("the format has fewer % codes than there are values.");
}

const SPEC = /^(?:([^])?([<>=^]))?([-+ ]?)(#?)(0?)(\d*)([,_]?)(?:\.(\d+))?([bdeEfFgGosxX%]?)$/u;

/** Puts `separator` between groups of digits, and leading zeros until the text is `width` long. */
function grouped(digits: string, separator: string, isDecimal: boolean, width: number): string {
  const [whole = ""] = (isDecimal ? /^\d*/ : /^.*/).exec(digits) ?? [];
  const size = isDecimal ? 3 : 4;
  const room = checkedLength(width - (digits.length - whole.length));
  const padded = whole && whole.padStart(room - Math.floor((room - 1) / (size + 1)), "0");
  const separated = (digit: string, at: number): string =>
    at > 0 && (padded.length - at) % size === 0 ? separator + digit : digit;
  return Array.from(padded, separated).join("") + digits.slice(whole.length);
}

/** Python's `format(value, spec)`. */
function formatValue(given: Value, spec: string): string {
  if (spec === "") return print(given);
  const value = plain(given);
  if (value instanceof Moment) return (value.isPendulum && !spec.includes("%") ? formatTokens : strftime)(value, spec);
  const [, givenFill, align, sign = "", alternate, zero, width, separator, dot, type = ""] =
    SPEC.exec(spec) ?? refuse(`"${spec}" is not a supported format.`);
  const fill = givenFill ?? (zero ? "0" : " ");
  const precision = dot === undefined ? undefined : Number(dot);
  if (typeof value === "string" && (type === "" || type === "s")) {
    return pad(cut(value, precision), Number(width), align ?? "<", fill);
  }
  if (!isNumeric(value) || type === "s") return expected(`a value that "${spec}" can format`, value);
  const number = numberOf(value);
  const style = { type: type || (typeof number === "bigint" ? "d" : ""), sign, isAlternate: !!alternate, precision };
  const [prefix, bare] = numberParts(number, style);
  const padsInside = align === "=" || (!align && !!zero);
  const room = Number(width) - prefix.length;
  const digits = separator
    ? grouped(bare, separator, !/[boxX]/.test(type), padsInside && fill === "0" ? room : 0)
    : bare;
  return padsInside ? prefix + pad(digits, room, ">", fill) : pad(prefix + digits, Number(width), align ?? ">", fill);
}

const FIELD = /\{\{|\}\}|\{([^{}!:]*)(?:!([rs]))?(?::((?:[^{}]|\{[^{}]*\})*))?\}|[{}]/g;

/** `str.format`. `member` reads the `.name` and `[key]` that may follow a field's name. */
export function braceFormat(
  format: string,
  positional: readonly Value[],
  keywords: Dict,
  member: (owner: Value, key: Value) => Value,
): string {
  let next = 0;
  const keyOf = (text: string): Value => (/^\d+$/.test(text) ? BigInt(text) : text);
  const write = (whole: string, path?: string, conversion?: string, spec = ""): string => {
    if (whole === "{{" || whole === "}}") return whole.charAt(0);
    if (path === undefined) return refuse(`the format has a single "${whole}". For a brace, write two.`);
    const [name = "", ...steps] = path.replaceAll("]", "").split(/[.[]/);
    const first = /^\d*$/.test(name) ? positional[name ? Number(name) : next++] : keywords.get(name);
    if (first === undefined) refuse(`the format was given no value for {${path}}.`);
    const value = steps.map(keyOf).reduce((owner, key) => member(owner, key), first);
    const converted = conversion ? (conversion === "r" ? represent : print)(value) : value;
    return formatValue(converted, spec.replaceAll(FIELD, write));
  };
  return format.replaceAll(FIELD, write);
}
