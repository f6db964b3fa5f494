/** Reads the types that the driver would round, give as text, or read in the worker's time zone. */
import { parseExactJson } from "@taskflow/sdk/exact-json";
import { withPrecision } from "@taskflow/sdk/timestamp";
import pg from "pg";
import { exactInteger } from "../session.js";

const { builtins, getTypeParser } = pg.types;
const TEXT_ARRAY = 1009;

type Parser = (text: string) => unknown;
const builtIn = getTypeParser as (type: number) => Parser;

function listOf(parse: Parser): Parser {
  const each = (item: unknown): unknown =>
    Array.isArray(item) ? item.map(each) : item === null ? null : parse(item as string);
  return (text) => each(builtIn(TEXT_ARRAY)(text));
}

function timestamp(zoneless: boolean): Parser {
  const parse = builtIn(builtins.TIMESTAMPTZ);
  return (text) => {
    // The driver would round the fraction, as it reads it into a float.
    const fraction = /\.(\d+)/.exec(text)?.[1] ?? "";
    const seconds = fraction ? text.replace(`.${fraction}`, "") : text;
    const date = parse(zoneless ? seconds.replace(/(?<=\d)( BC)?$/, "+00$1") : seconds);
    if (date === null) throw new Error(`The timestamp "${text}" is not in ISO form. Set DateStyle to ISO.`);
    if (!(date instanceof Date)) return date;
    date.setUTCMilliseconds(Number(fraction.slice(0, 3).padEnd(3, "0")));
    return withPrecision(date, fraction, zoneless);
  };
}

type Row = [type: number, arrayType: number, parse: Parser];

const TIMES: Row[] = [
  [builtins.DATE, 1182, String],
  [builtins.TIMESTAMP, 1115, timestamp(true)],
  [builtins.TIMESTAMPTZ, 1185, timestamp(false)],
];
const OTHERS: Row[] = [
  [builtins.INT8, 1016, (text) => (text.length < 16 ? Number(text) : exactInteger(BigInt(text)))],
  [builtins.NUMERIC, 1231, String],
  [builtins.INTERVAL, 1187, String],
  [builtins.JSON, 199, parseExactJson],
  [builtins.JSONB, 3807, parseExactJson],
];

const parsers = new Map<number, Parser>();
for (const [type, arrayType, parse] of [...TIMES, ...OTHERS]) parsers.set(type, parse).set(arrayType, listOf(parse));

/** The types whose text depends on `DateStyle`. */
export const TIME_TYPES: ReadonlySet<number> = new Set(TIMES.flatMap(([type, arrayType]) => [type, arrayType]));

export const types = { getTypeParser: (type: number) => parsers.get(type) ?? builtIn(type) } as pg.CustomTypesConfig;
