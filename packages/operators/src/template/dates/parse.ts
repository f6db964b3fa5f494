/** Reads dates from text. */
import { refuse } from "../error.js";
import { clockOf, Moment } from "./moment.js";
import { MONTHS, SHORTHANDS, WEEKDAYS } from "./strftime.js";
import { DAY } from "./timedelta.js";
import { fixedZone, readOffset, type Zone } from "./zone.js";

const short = (names: string[]): string[] => names.map((name) => name.slice(0, 3));

/** As in Python's `_strptime`, where the order of the alternatives decides how `2024131` is split. */
const PATTERNS: Record<string, string> = {
  Y: String.raw`\d{4}`,
  y: String.raw`\d\d`,
  m: "1[0-2]|0[1-9]|[1-9]",
  d: String.raw`3[01]|[12]\d|0[1-9]|[1-9]| [1-9]`,
  j: String.raw`36[0-6]|3[0-5]\d|[12]\d\d|0[1-9]\d|00[1-9]|[1-9]\d|0[1-9]|[1-9]`,
  H: String.raw`2[0-3]|[01]\d|\d`,
  I: "1[0-2]|0[1-9]|[1-9]",
  M: String.raw`[0-5]\d|\d`,
  S: String.raw`6[01]|[0-5]\d|\d`,
  f: String.raw`\d{1,6}`,
  G: String.raw`\d{4}`,
  V: String.raw`5[0-3]|0[1-9]|[1-4]\d|\d`,
  W: String.raw`5[0-3]|[0-4]\d|\d`,
  U: String.raw`5[0-3]|[0-4]\d|\d`,
  u: "[1-7]",
  w: "[0-6]",
  p: "am|pm",
  z: String.raw`[+-]\d\d:?[0-5]\d|Z`,
  Z: "utc|gmt",
  B: MONTHS.join("|"),
  b: short(MONTHS).join("|"),
  A: WEEKDAYS.join("|"),
  a: short(WEEKDAYS).join("|"),
};

function patternFor(format: string, seen = new Set<string>()): string {
  return format.replaceAll(/%([^]?)|\s+|\W/g, (text, letter?: string) => {
    if (letter === undefined) return text.trim() ? `\\${text}` : String.raw`\s+`;
    if (letter === "%") return letter;
    if (/[FTRDxX]/.test(letter)) return patternFor(SHORTHANDS[letter] as string, seen);
    if (!PATTERNS[letter]) refuse(`strptime has no ${text}. It has %${Object.keys(PATTERNS).join(" %")}.`);
    if (seen.has(letter)) refuse(`the format has ${text} twice.`);
    seen.add(letter);
    return `(?<${letter}>${PATTERNS[letter]})`;
  });
}

const indexIn = (names: string[], start: string): number =>
  names.findIndex((name) => name.toLowerCase().startsWith(start.toLowerCase()));

/** The midnight that a day of the year, or a week and a day of the week, names. */
function countedDay(
  year: number,
  { j, G, V, W, U, u, w, A, a = A }: Record<string, string | undefined>,
): bigint | undefined {
  const after = (from: Moment, days: number): bigint => from.clock + BigInt(days) * DAY;
  const newYear = new Moment(clockOf({ year: Number(G ?? year) }));
  if (j) return after(newYear, Number(j) - 1);
  const weekday = a ? indexIn(WEEKDAYS, a) : (u ?? w) ? (Number(u ?? w) + 6) % 7 : undefined;
  if (G ?? V) {
    if (!G || !V || weekday === undefined) return refuse("strptime needs %G, %V and a day of the week together.");
    return after(newYear, 3 - ((newYear.weekday + 3) % 7) + (Number(V) - 1) * 7 + weekday);
  }
  if (weekday === undefined || (W ?? U) === undefined) return undefined;
  const [first, day] = [newYear.weekday, weekday].map((each) => (U ? (each + 1) % 7 : each)) as [number, number];
  const week = Number(W ?? U);
  return after(newYear, week === 0 ? day - first : ((7 - first) % 7) + (week - 1) * 7 + day);
}

export function strptime(text: string, format: string): Moment {
  const match = new RegExp(`^${patternFor(format)}`, "i").exec(text);
  const wrong = (): never => refuse(`"${text}" is not a date of the form ${format}.`);
  if (match?.[0] !== text) wrong();
  const { Y, y, m, B, b = B, d = 1, H = 0, I, p, M = 0, S = 0, f = "", z } = match?.groups ?? {};
  const year = y ? Number(y) + (Number(y) < 69 ? 2000 : 1900) : Number(Y ?? 1900);
  const month = b ? indexIn(MONTHS, b) + 1 : Number(m ?? 1);
  const hour = I ? (Number(I) % 12) + (p?.toLowerCase() === "pm" ? 12 : 0) : Number(H);
  const time = { hour, minute: Number(M), second: Number(S), microsecond: Number(f.padEnd(6, "0")) };
  const midnight = countedDay(year, match?.groups ?? {});
  let clock: bigint;
  try {
    clock = clockOf({
      ...(midnight === undefined ? { year, month, day: Number(d) } : new Moment(midnight).fields),
      ...time,
    });
  } catch {
    return wrong();
  }
  return new Moment(clock, { zone: z ? fixedZone(readOffset(z)) : undefined });
}

const ISO =
  /^(\d{4})([-/]?)(\d\d)\2(\d\d)(?:[T ](\d\d)(?::?(\d\d)(?::?(\d\d)(?:\.(\d+))?)?)?(Z|[+-]\d\d(?::?\d\d)?)?)?$/;

/** Reads ISO 8601, where the order of the fields needs no guess. */
export function readIso(text: string, origin: Zone["origin"]): Moment {
  const [, year, , month, day, hour = 0, minute = 0, second = 0, fraction = "", offset] =
    ISO.exec(text) ?? refuse(`"${text}" is not a date such as 2024-03-31T06:00:00. Use strptime, with its format.`);
  const microsecond = fraction.padEnd(6, "0").slice(0, 6);
  const fields = Object.entries({ year, month, day, hour, minute, second, microsecond });
  const clock = clockOf(Object.fromEntries(fields.map(([name, value]) => [name, Number(value)])));
  return new Moment(clock, { zone: offset ? fixedZone(readOffset(offset), origin) : undefined });
}

/** The forms of `dateutil.parser.parse` that leave it nothing to guess. */
export function readUnambiguous(text: string): Moment {
  const [, dayBefore, month = "", dayAfter, year] = /^(?:(\d\d?) )?([a-z]+)(?: (\d\d?))?,? (\d{4})$/i.exec(text) ?? [];
  if (!dayBefore === !dayAfter) return readIso(text, "dateutil");
  return strptime(`${dayBefore ?? dayAfter} ${month} ${year}`, month.length === 3 ? "%d %b %Y" : "%d %B %Y");
}
