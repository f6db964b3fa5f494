/**
 * What a template's value means outside quotes. Airflow pastes its text there, so the Variable `"7"` is the number 7.
 * Text that spells a constant is that constant here too, and all other text is a string.
 */
import type { Hole } from "../fragment.js";
import { Constant } from "./literals.js";

/** `007` and `12e34` are more likely ids than numbers, and would lose their digits. */
const NUMBER = String.raw`-?(?:0|[1-9]\d*)(?:\.\d+)?`;
const CONSTANT = new RegExp(`^(?:${NUMBER}|true|false|null)$`, "i");
const FLOAT = new RegExp(`^${NUMBER}(?:e[-+]?\\d+)?$`);
const COLUMN = String.raw`[\p{L}_"*][\p{L}\d_."*]*`;
const COLUMNS = new RegExp(String.raw`^${COLUMN}(?:\s*,\s*${COLUMN})*$`, "u");
const LIST_ITEM = new RegExp(String.raw`\s*(?:(${NUMBER})|'([^']*(?:''[^']*)*)')\s*(?:,(?!$)|$)`, "gy");
const STRING = "'[^']*(?:''[^']*)*'";
const FUNCTION =
  "now|today|curdate|sysdate|getdate|utc_\\w+|date|datetime|date_\\w+|strftime|to_\\w+|from_unixtime|unix_timestamp|" +
  "cast|coalesce|nullif|concat|lower|upper|count|sum|avg|min|max";
/** Text that is far more often SQL than data: a string with its quotes, the present time, a call or a subquery. */
const SQL = new RegExp(
  [
    String.raw`(?:(?:date|timestamp(?:tz)?|interval) )?${STRING}(?:::\w+|\s*,\s*${STRING})*$`,
    String.raw`(?:current_(?:date|time|timestamp)|localtimestamp)(?:$|\s*[-+:(])`,
    String.raw`(?:${FUNCTION})\(.*\)(?:$|\s*[-+*/:|]| at time zone )`,
    String.raw`\(\s*select\s.*\)$`,
  ]
    .map((form) => `^${form}`)
    .join("|"),
  "is",
);

/** The value that a hole stands for outside quotes. */
export function printedValue(hole: Hole): unknown {
  const { value } = hole;
  if (!hole.fromTemplate) return value;
  if (typeof value === "string") return CONSTANT.test(value) ? new Constant(value) : value;
  // Only its text tells the float 2.0 from the integer 2.
  return typeof value === "number" && FLOAT.test(hole.text()) ? new Constant(hole.text()) : value;
}

/** Whether a template's text could be meant as a column or a list of them, as in `amount` or `o.id, o.name`. */
export function spellsColumns({ value, fromTemplate }: Hole): boolean {
  return fromTemplate && typeof value === "string" && COLUMNS.test(value) && !CONSTANT.test(value);
}

/** Whether a template's text could be meant as an expression, as in `'a'` or `now()`. */
export function spellsSql({ value, fromTemplate }: Hole): boolean {
  return fromTemplate && typeof value === "string" && SQL.test(value.trim());
}

/** Whether a template's text could be meant as several strings once it has quotes around it, as in `a', 'b`. */
export function spellsStrings({ value, fromTemplate }: Hole): boolean {
  return fromTemplate && typeof value === "string" && /^[^']*(?:'\s*,\s*'[^']*)+$/.test(value);
}

/**
 * The items of a template's text such as `1, 2` or `'a', 'b'`, if it is nothing but such a list. Unless the text
 * `isInBrackets`, it must bring its own.
 */
export function printedList({ value, fromTemplate }: Hole, isInBrackets: boolean): unknown[] | undefined {
  if (!fromTemplate || typeof value !== "string") return undefined;
  const list = isInBrackets ? value : /^\((.*)\)$/s.exec(value)?.[1];
  if (!list) return undefined;
  const items = [...list.matchAll(LIST_ITEM)];
  if (items.reduce((length, [all]) => length + all.length, 0) < list.length) return undefined;
  return items.map(([, number, text = ""]) => (number ? new Constant(number) : text.replaceAll("''", "'")));
}
