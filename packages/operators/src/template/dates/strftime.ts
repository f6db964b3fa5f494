/** `strftime`, as Python has it on Linux. */
import { refuse } from "../error.js";
import { floorDivide } from "../python/numbers.js";
import type { Moment } from "./moment.js";
import { digits, SECOND } from "./timedelta.js";
import { offsetText } from "./zone.js";

export const MONTHS = "January February March April May June July August September October November December".split(
  " ",
);
export const WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split(" ");

/** Each has a width, and is padded with zeros unless it names another character. */
const NUMBERS: Record<string, [(date: Moment) => number, width: number, fill?: string]> = {
  Y: [({ fields }) => fields.year, 1],
  y: [({ fields }) => fields.year % 100, 2],
  C: [({ fields }) => Math.floor(fields.year / 100), 1],
  m: [({ fields }) => fields.month, 2],
  d: [({ fields }) => fields.day, 2],
  e: [({ fields }) => fields.day, 2, " "],
  H: [({ fields }) => fields.hour, 2],
  k: [({ fields }) => fields.hour, 2, " "],
  I: [({ fields }) => fields.hour % 12 || 12, 2],
  l: [({ fields }) => fields.hour % 12 || 12, 2, " "],
  M: [({ fields }) => fields.minute, 2],
  S: [({ fields }) => fields.second, 2],
  j: [(date) => date.dayOfYear, 3],
  u: [(date) => date.weekday + 1, 1],
  w: [(date) => (date.weekday + 1) % 7, 1],
  U: [(date) => Math.floor((date.dayOfYear + 6 - ((date.weekday + 1) % 7)) / 7), 2],
  W: [(date) => Math.floor((date.dayOfYear + 6 - date.weekday) / 7), 2],
  V: [(date) => date.isoWeek.week, 2],
  G: [(date) => date.isoWeek.year, 1],
  g: [(date) => date.isoWeek.year % 100, 2],
};

/** Codes that stand for several others. */
export const SHORTHANDS: Record<string, string> = {
  F: "%Y-%m-%d",
  T: "%H:%M:%S",
  X: "%H:%M:%S",
  R: "%H:%M",
  r: "%I:%M:%S %p",
  D: "%m/%d/%y",
  x: "%m/%d/%y",
  c: "%a %b %e %H:%M:%S %Y",
  h: "%b",
  n: "\n",
  t: "\t",
};

const TEXTS: Record<string, (date: Moment) => string> = {
  A: (date) => WEEKDAYS[date.weekday] as string,
  a: (date) => strftime(date, "%A").slice(0, 3),
  B: ({ fields }) => MONTHS[fields.month - 1] as string,
  b: (date) => strftime(date, "%B").slice(0, 3),
  p: ({ fields }) => (fields.hour < 12 ? "AM" : "PM"),
  P: ({ fields }) => (fields.hour < 12 ? "am" : "pm"),
  f: ({ fields }) => digits(fields.microsecond, 6),
  z: (date) => (date.zone ? offsetText(date.offset).replaceAll(":", "") : ""),
  Z: (date) => date.zone?.abbreviationAt(date.instant) ?? "",
  s: (date) =>
    date.offset === 0n
      ? String(floorDivide(date.clock, SECOND))
      : refuse("%s ignores a date's zone in Python. Use .int_timestamp."),
  "%": () => "%",
};

const FILLS: Record<string, string> = { "-": "", _: " ", "0": "0" };

export function strftime(date: Moment, format: string): string {
  return format.replaceAll(/%([-_0^]?)([^])/g, (code, flag: string, letter: string) => {
    const [read, width = 0, fill = "0"] = NUMBERS[letter] ?? [];
    if (read) return String(read(date)).padStart(width, FILLS[flag] ?? fill);
    const text = SHORTHANDS[letter] ? strftime(date, SHORTHANDS[letter]) : TEXTS[letter]?.(date);
    if (text === undefined || (flag && "fzZP".includes(letter))) refuse(`strftime has no ${code}.`);
    return flag === "^" ? text.toUpperCase() : text;
  });
}

/** The forms of a date that Airflow has both as names and as filters. */
export const DATE_FORMS = {
  ds: (date: Moment): string => strftime(date, "%Y-%m-%d"),
  ds_nodash: (date: Moment): string => strftime(date, "%Y%m%d"),
  ts: (date: Moment): string => date.isoformat(),
  ts_nodash: (date: Moment): string => strftime(date, "%Y%m%dT%H%M%S"),
  ts_nodash_with_tz: (date: Moment): string => date.isoformat().replaceAll(/[-:]/g, ""),
};
