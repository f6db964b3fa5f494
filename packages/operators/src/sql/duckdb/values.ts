import {
  DuckDBDateValue,
  DuckDBTypeId as Type,
  JSDuckDBValueConverter,
  type DuckDBResult,
  type DuckDBTimestampNanosecondsValue,
  type DuckDBTimestampValue,
  type DuckDBValueConverter,
  type JS,
} from "@duckdb/node-api";
import { parseExactJson } from "@taskflow/sdk/exact-json";
import { withPrecision } from "@taskflow/sdk/timestamp";
import { exactInteger, type Outcome } from "../session.js";

const AS_TEXT = new Set([Type.DECIMAL, Type.DATE, Type.TIME, Type.TIME_NS, Type.TIME_TZ, Type.INTERVAL]);
const INFINITY = 2n ** 63n - 1n;

/** The timestamp that lies `count` units after 1970, where a second has 10 to the power of `digits` units. */
function timestamp(count: bigint, digits: number, zoneless: boolean): Date | number {
  if (count === INFINITY || count === -INFINITY) return Number(count) * Infinity;
  const second = 10n ** BigInt(digits);
  const units = ((count % second) + second) % second;
  const fraction = String(units).padStart(digits, "0");
  const date = new Date(Number((count - units) / second) * 1000 + Number(fraction.slice(0, 3)));
  return withPrecision(date, fraction, zoneless);
}

/** Gives each value as its like from PostgreSQL is given, where the driver would round it. */
const fromDuckdb: DuckDBValueConverter<JS> = (value, type, nested) => {
  if (value === null || typeof value === "number") return value;
  if (typeof value === "string") return type.alias === "JSON" ? (parseExactJson(value) as JS) : value;
  if (typeof value === "bigint") return exactInteger(value);
  const { typeId } = type;
  if (value instanceof DuckDBDateValue && !value.isFinite) return value.days > 0 ? "infinity" : "-infinity";
  if (AS_TEXT.has(typeId)) return value.toString();
  if (typeId === Type.TIMESTAMP || typeId === Type.TIMESTAMP_TZ) {
    return timestamp((value as DuckDBTimestampValue).micros, 6, typeId === Type.TIMESTAMP);
  }
  if (typeId === Type.TIMESTAMP_NS || typeId === Type.TIMESTAMP_TZ_NS) {
    return timestamp((value as DuckDBTimestampNanosecondsValue).nanos, 9, typeId === Type.TIMESTAMP_NS);
  }
  return JSDuckDBValueConverter(value, type, nested);
};

/** A result's rows. The driver's own conversion takes each type from the data, where JSON looks like plain text. */
export async function rowsOf(result: DuckDBResult): Promise<Outcome["rows"]> {
  const columns = result.columnNames().map((name, index) => ({ name, type: result.columnType(index) }));
  return (await result.getRows()).map((fields) =>
    Object.fromEntries(
      columns.map(({ name, type }, index) => [name, fromDuckdb(fields[index] ?? null, type, fromDuckdb)]),
    ),
  );
}
