/** The name `macros`, as in Airflow. */
import { randomUUID } from "node:crypto";
import { TimeOfDay } from "./dates/members.js";
import { clockOf, FIELDS, fieldsFrom, Moment, momentOf } from "./dates/moment.js";
import { readIso, readUnambiguous, strptime } from "./dates/parse.js";
import { RELATIVEDELTA_MODULE } from "./dates/relativedelta.js";
import { DATE_FORMS, strftime } from "./dates/strftime.js";
import { DAY, lengthOf, Timedelta, UNITS } from "./dates/timedelta.js";
import { fixedZone, Zone } from "./dates/zone.js";
import { refuse } from "./error.js";
import { callable, Fields } from "./python/callable.js";
import { readJson, writeJson } from "./python/json.js";
import { expected, isTruthy, itemsOf, print, textOf, type Value } from "./python/values.js";

const module = (fields: Record<string, Value>): Fields => new Fields("a module", fields);

/** An instant in `zone`, or without a zone as a clock in UTC reads it. */
function inZone(instant: bigint, zone: Value = null): Moment {
  return zone === null ? new Moment(instant) : Moment.at(instant, Zone.of(zone), false);
}

const now = (zone?: Value): Moment => inZone(BigInt(Date.now()) * 1000n, zone);
const fromTimestamp = (seconds: Value, zone?: Value): Moment => inZone(lengthOf({ seconds }), zone);

const datetime = callable(
  "year month day hour? minute? second? microsecond? tzinfo?",
  (...args) => {
    const zone = args[FIELDS.length] ?? null;
    return new Moment(clockOf(fieldsFrom(args)), { zone: zone === null ? undefined : Zone.of(zone) });
  },
  {
    now: callable("tz?", now),
    utcnow: callable("", now),
    today: callable("", now),
    strptime: callable("text format", (text, format) => strptime(textOf(text), textOf(format))),
    strftime: callable("date format", (date, format) => strftime(momentOf(date), textOf(format))),
    fromisoformat: callable("text", (text) => readIso(textOf(text), "python")),
    fromtimestamp: callable("timestamp tz?", fromTimestamp),
    utcfromtimestamp: callable("timestamp", fromTimestamp),
    combine: callable("date time", (date, time) =>
      time instanceof TimeOfDay ? new Moment(momentOf(date).dayNumber * DAY + time.length) : expected("a time", time),
    ),
    date: callable("date", (date) =>
      momentOf(date).withClock(momentOf(date).clock, { isDate: true, isPendulum: false }),
    ),
    min: new Moment(clockOf({ year: 1 })),
    max: new Moment(clockOf({ year: 9999, month: 12, day: 31 }) + DAY - 1n),
  },
);

const timedelta = callable(`${Object.keys(UNITS).join("? ")}?`, (...amounts) => {
  return new Timedelta(lengthOf(Object.fromEntries(Object.keys(UNITS).map((unit, at) => [unit, amounts[at]]))));
});

const dumps = callable(
  "obj indent? sort_keys? ensure_ascii? separators?",
  (value, indent, sortsKeys = false, escapesUnicode = true, separators = null) =>
    writeJson(value, {
      indent,
      sortsKeys: isTruthy(sortsKeys),
      escaped: isTruthy(escapesUnicode) ? /[^ -~]/g : undefined,
      separators: separators === null ? undefined : (itemsOf(separators).map(textOf) as [string, string]),
    }),
);

export const loadJson = callable("text", (text) => {
  const value = readJson(textOf(text));
  return value === undefined ? refuse("the text is not valid JSON.") : value;
});

class Uuid extends Fields {
  constructor(private readonly text = randomUUID()) {
    super("a UUID", { hex: text.replaceAll("-", "") });
  }

  override print(): string {
    return this.text;
  }
}

const DATEUTIL_UTC = fixedZone(0n, "dateutil");
const parse = callable("text", (text) => readUnambiguous(textOf(text)));

export const MACROS = module({
  ds_add: callable("ds days", (ds, days) =>
    isTruthy(days) ? DATE_FORMS.ds(strptime(print(ds), "%Y-%m-%d").plus(lengthOf({ days }))) : print(ds),
  ),
  ds_format: callable("ds input_format output_format", (ds, from, to) =>
    strftime(strptime(print(ds), textOf(from)), textOf(to)),
  ),
  datetime,
  timedelta,
  dateutil: module({
    relativedelta: module(RELATIVEDELTA_MODULE),
    parser: module({ parse, isoparse: parse }),
    tz: module({
      UTC: DATEUTIL_UTC,
      tzutc: callable("", () => DATEUTIL_UTC),
      gettz: callable("name", (name) => Zone.of(name, "dateutil")),
    }),
  }),
  json: module({ dumps, loads: loadJson }),
  time: module({ time: callable("", () => Date.now() / 1000) }),
  uuid: module({ uuid4: callable("", () => new Uuid()) }),
  random: callable("", () => Math.random()),
});
