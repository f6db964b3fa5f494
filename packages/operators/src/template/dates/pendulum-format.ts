/** Pendulum's `format("YYYY-MM-DD")`, in English. */
import { refuse } from "../error.js";
import { own } from "../python/callable.js";
import { floorDivide } from "../python/numbers.js";
import type { Moment } from "./moment.js";
import { strftime } from "./strftime.js";
import { offsetText } from "./zone.js";

const TOKENS =
  /\[([^[]*)\]|\\(.)|Mo|M{1,4}|Do|DDDo|D{1,4}|d{2,4}|do?|eo?|E{1,4}|w[o|w]?|W[o|W]?|Qo?|YYYY|YY|Y|gg(?:ggg?)?|GG(?:GGG?)?|a|A|hh?|HH?|kk?|mm?|ss?|S{1,9}|x|X|zz?|ZZ?|LTS|LT|L{1,4}/g;

const AS_STRFTIME: Record<string, string> = {
  YYYY: "%Y",
  YY: "%y",
  Y: "%Y",
  MMMM: "%B",
  MMM: "%b",
  MM: "%m",
  M: "%-m",
  DDDD: "%j",
  DDD: "%-j",
  DD: "%d",
  D: "%-d",
  dddd: "%A",
  ddd: "%a",
  d: "%w",
  E: "%u",
  HH: "%H",
  H: "%-H",
  hh: "%I",
  h: "%-I",
  mm: "%M",
  m: "%-M",
  ss: "%S",
  s: "%-S",
  A: "%p",
  zz: "%Z",
  ZZ: "%z",
};

const SHORTHANDS: Record<string, string> = {
  LTS: "h:mm:ss A",
  LT: "h:mm A",
  L: "MM/DD/YYYY",
  LL: "MMMM D, YYYY",
  LLL: "MMMM D, YYYY h:mm A",
  LLLL: "dddd, MMMM D, YYYY h:mm A",
};

const OTHERS: Record<string, (date: Moment) => string | number | bigint> = {
  Q: (date) => date.quarter,
  dd: (date) => strftime(date, "%a").slice(0, 2),
  e: (date) => (date.weekday + 1) % 7,
  eo: (date) => ordinal(((date.weekday + 1) % 7) + 1),
  wo: (date) => ordinal(date.isoWeek.week),
  X: (date) => floorDivide(date.instant, 1_000_000n),
  x: (date) => floorDivide(date.instant, 1000n),
  Z: (date) => (date.zone ? offsetText(date.offset).slice(0, 6) : ""),
  z: ({ zone }) => (zone?.origin === "pendulum" ? zone.name : ""),
};

function ordinal(number: number): string {
  const isTeen = Math.floor(number / 10) % 10 === 1;
  return `${number}${(!isTeen && ["th", "st", "nd", "rd"][number % 10]) || "th"}`;
}

function write(date: Moment, token: string): string {
  const [code, shorthand, other] = [own(AS_STRFTIME, token), own(SHORTHANDS, token), own(OTHERS, token)];
  if (code) return strftime(date, code);
  if (shorthand) return formatTokens(date, shorthand);
  if (other) return String(other(date));
  if (/^S{1,6}$/.test(token)) return strftime(date, "%f").slice(0, token.length);
  if (/^([DMQd]|DDD)o$/.test(token)) return ordinal(Number(write(date, token.slice(0, -1))));
  // Pendulum 3 prints such letters as they are, and pendulum 2 drops them.
  return token === "a" ? token : refuse(`format has no "${token}". Put plain text in [brackets], or use strftime.`);
}

export function formatTokens(date: Moment, format: string): string {
  return format.replaceAll(
    TOKENS,
    (token, bracketed?: string, escaped?: string) => bracketed ?? escaped ?? write(date, token),
  );
}
