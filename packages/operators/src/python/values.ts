/** Values as JSON for Python. One that JSON lacks is `{ $: type, v: data }`. `_values.py` is the other side. */
import { types } from "node:util";
import { TaskflowError } from "@taskflow/sdk/errors";
import { precisionOf, withPrecision } from "@taskflow/sdk/timestamp";
import { Template } from "../template/template.js";

interface Tagged {
  $: "text" | "integer" | "float" | "bytes" | "date" | "set" | "map" | "object";
  v: unknown;
}

/** Python's own limit is about 1,000 calls deep. */
const DEEPEST = 200;
/** The years 1 to 9999, in epoch milliseconds. */
const [FIRST_DATE, LAST_DATE] = [-62_135_596_800_000, 253_402_300_799_999];

/** A message as a line for Python, with each template in it rendered. */
export async function toLine(message: object): Promise<string> {
  const converter = new Converter();
  const data = converter.convert(message);
  for (const [tagged, template] of converter.templates) tagged.v = await template.render();
  return `${JSON.stringify(data)}\n`;
}

class Converter {
  /** The places that wait for a template's text. */
  readonly templates: [Tagged, Template][] = [];
  private readonly path: (string | number)[] = [];

  convert(value: unknown): unknown {
    if (typeof value === "string" || typeof value === "boolean" || value === null || value === undefined) return value;
    if (typeof value === "bigint") return { $: "integer", v: value.toString(16) };
    if (typeof value === "number") {
      if (Object.is(value, -0)) return { $: "float", v: "-0" };
      // JSON would write a larger one with rounded digits, which Python would take for an exact integer.
      return Math.abs(value) <= Number.MAX_SAFE_INTEGER ? value : { $: "float", v: String(value) };
    }
    if (typeof value !== "object") return this.refuse(`is a ${typeof value}`);
    if (this.path.length > DEEPEST) return this.refuse(`contains itself or is over ${DEEPEST} levels deep`, 2);
    if (Array.isArray(value)) return value.map((item, index) => this.at(index, item));
    const prototype = Object.getPrototypeOf(value) as object | null;
    if (prototype !== null && Object.getPrototypeOf(prototype) !== null) return this.instance(value);
    const entries = Object.entries(value).map(([key, field]) => [key, this.at(key, field)]);
    return "$" in value ? { $: "object", v: entries } : Object.fromEntries(entries);
  }

  private instance(value: object): unknown {
    if (types.isDate(value)) {
      const time = value.getTime();
      return time >= FIRST_DATE && time <= LAST_DATE
        ? { $: "date", v: [time, Number(precisionOf(value)?.finer.slice(0, 3) ?? 0)] }
        : this.refuse("is no date of the years 1 to 9999");
    }
    if (types.isArrayBuffer(value)) return this.instance(new Uint8Array(value));
    if (types.isUint8Array(value)) return { $: "bytes", v: Buffer.from(value).toString("base64") };
    if (types.isTypedArray(value)) return this.convert([...value]);
    if (types.isSet(value)) return { $: "set", v: this.convert([...value]) };
    if (types.isMap(value)) return { $: "map", v: this.convert([...value]) };
    if (value instanceof URL) return value.href;
    if (!(value instanceof Template)) return this.refuse(`is an instance of ${value.constructor.name}`);
    const tagged: Tagged = { $: "text", v: "" };
    this.templates.push([tagged, value]);
    return tagged;
  }

  private at(step: string | number, value: unknown): unknown {
    this.path.push(step);
    const converted = this.convert(value);
    this.path.pop();
    return converted;
  }

  private refuse(problem: string, steps = Infinity): never {
    const place = this.path.slice(0, steps).map((step) => (typeof step === "number" ? `[${step}]` : `.${step}`));
    throw new TaskflowError(
      "invalid",
      `${place.join("").slice(1)} ${problem}, so it cannot go to Python. Use plain objects, arrays, primitives, Date, Map, Set or bytes.`,
    );
  }
}

/** The message in a line from Python. */
export function fromLine(line: string): unknown {
  const data: unknown = JSON.parse(line);
  return line.includes('{"$":') ? revive(data) : data;
}

/** A date travels as its epoch milliseconds and the microseconds after them. */
function dateOf(time: number, microseconds: number): Date {
  return withPrecision(new Date(time), String(microseconds).padStart(6, "0"), false);
}

function revive(data: unknown): unknown {
  if (typeof data !== "object" || data === null) return data;
  const fields = data as Record<string, unknown>;
  if (Array.isArray(data)) return data.map(revive);
  for (const key in fields) fields[key] = revive(fields[key]);
  const { $: tag, v } = data as Partial<Tagged>;
  if (tag === "integer")
    return (v as string).startsWith("-") ? -BigInt(`0x${(v as string).slice(1)}`) : BigInt(`0x${v as string}`);
  if (tag === "float") return Number(v);
  if (tag === "bytes") return Buffer.from(v as string, "base64");
  if (tag === "date") return dateOf(...(v as [number, number]));
  if (tag === "set") return new Set(v as unknown[]);
  if (tag === "map") return new Map(v as [unknown, unknown][]);
  return tag === "object" ? Object.fromEntries(v as [string, unknown][]) : data;
}
