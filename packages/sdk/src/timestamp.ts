/**
 * A database's timestamp, as a plain `Date` that remembers what a `Date` cannot hold: digits below the millisecond,
 * and that it had no time zone. Both are hidden properties, so the date compares and prints like any other.
 */

interface Precision {
  /** The digits after the milliseconds, such as `"456"`. Empty if they are all zero. */
  finer: string;
  /** Whether it was a time without a zone, which the `Date` holds as UTC. */
  zoneless: boolean;
}

const PRECISION = Symbol.for("taskflow.timestampPrecision");

type Timestamp = Date & { [PRECISION]?: Precision };

function toISOString(this: Timestamp): string {
  return `${Date.prototype.toISOString.call(this).slice(0, -1)}${this[PRECISION]?.finer ?? ""}Z`;
}

/** Adds to `date` what it lacks of the timestamp whose seconds have the digits `fraction` after their point. */
export function withPrecision(date: Date, fraction: string, zoneless: boolean): Date {
  const finer = /[1-9]/.test(fraction.slice(3)) ? fraction.slice(3).padEnd(3, "0") : "";
  if (finer || zoneless) Object.defineProperty(date, PRECISION, { value: { finer, zoneless } });
  // `toJSON` calls this too, so a timestamp that is saved as text or JSON keeps its digits.
  return finer ? Object.defineProperty(date, "toISOString", { value: toISOString }) : date;
}

/** What `withPrecision` added to a value, if anything. */
export function precisionOf(value: unknown): Precision | undefined {
  return value instanceof Date ? (value as Timestamp)[PRECISION] : undefined;
}

/** ISO text in UTC with every digit, and without the `Z` if the timestamp had no zone. */
export function formatTimestamp(date: Date): string {
  return precisionOf(date)?.zoneless ? date.toISOString().slice(0, -1) : date.toISOString();
}

/** The inverse of `formatTimestamp`. A space may stand for the `T`. */
export function parseTimestamp(text: string): Date {
  const zoneless = !text.endsWith("Z");
  const date = new Date(text.replace(" ", "T") + (zoneless ? "Z" : ""));
  return withPrecision(date, /\.(\d+)/.exec(text)?.[1] ?? "", zoneless);
}
