/** Time zones. Instants, clocks and offsets are in microseconds. */
import { refuse } from "../error.js";
import { floorDivide } from "../python/numbers.js";
import { Instance, textOf, type Value } from "../python/values.js";
import { DAY, HOUR, MINUTE, SECOND, timeText } from "./timedelta.js";

/** `Intl` has no abbreviations such as CEST, so they are looked up by its English names. */
const ABBREVIATIONS: Record<string, string> = {
  "Coordinated Universal Time": "UTC",
  "Greenwich Mean Time": "GMT",
  "British Summer Time": "BST",
  "Irish Standard Time": "IST",
  "Western European Standard Time": "WET",
  "Western European Summer Time": "WEST",
  "Central European Standard Time": "CET",
  "Central European Summer Time": "CEST",
  "Eastern European Standard Time": "EET",
  "Eastern European Summer Time": "EEST",
  "Eastern Standard Time": "EST",
  "Eastern Daylight Time": "EDT",
  "Central Standard Time": "CST",
  "Central Daylight Time": "CDT",
  "Mountain Standard Time": "MST",
  "Mountain Daylight Time": "MDT",
  "Pacific Standard Time": "PST",
  "Pacific Daylight Time": "PDT",
  "India Standard Time": "IST",
  "China Standard Time": "CST",
  "Japan Standard Time": "JST",
  "Korean Standard Time": "KST",
  "Australian Eastern Standard Time": "AEST",
  "Australian Eastern Daylight Time": "AEDT",
  "New Zealand Standard Time": "NZST",
  "New Zealand Daylight Time": "NZDT",
};

/** These share an English name with the zones above, but not their abbreviation. */
const MISNAMED = /Casablanca|El_Aaiun|Troll|Colombo/i;

const formatters = new Map<string, Intl.DateTimeFormat>();

function nameAt(instant: bigint, timeZone: string, timeZoneName: "long" | "longOffset"): string {
  const key = `${timeZoneName} ${timeZone.toLowerCase()}`;
  // Making a formatter takes far longer than using it.
  const formatter = formatters.get(key) ?? new Intl.DateTimeFormat("en", { timeZone, timeZoneName });
  formatters.set(key, formatter);
  return formatter.format(Number(floorDivide(instant, 1000n))).split(", ")[1] as string;
}

/** `+02:00`. */
export function offsetText(offset: bigint): string {
  return (offset < 0n ? "-" : "+") + timeText(offset < 0n ? -offset : offset).replace(/:00$/, "");
}

/** The offset in `Z`, `+02`, `+0200` or `+02:00`. */
export function readOffset(text: string): bigint {
  const [, sign, hours = 0, minutes = 0, seconds = 0] = /([+-])(\d\d):?(\d\d)?:?(\d\d)?/.exec(text) ?? [];
  return (sign === "-" ? -1n : 1n) * (BigInt(hours) * HOUR + BigInt(minutes) * MINUTE + BigInt(seconds) * SECOND);
}

export class Zone extends Instance {
  readonly kind = "a time zone";

  constructor(
    readonly name: string,
    /** Absent for a zone of the IANA database. */
    private readonly fixedOffset?: bigint,
    /** The library whose type it stands for. They name zones differently. */
    readonly origin: "pendulum" | "python" | "dateutil" = "pendulum",
  ) {
    super();
  }

  /** A zone by its name, or by its hours ahead of UTC. */
  static of(value: Value, origin?: Zone["origin"]): Zone {
    if (value instanceof Zone) return value;
    if (typeof value === "bigint") return new Zone(offsetText(value * HOUR), value * HOUR);
    const name = textOf(value);
    if (name.toUpperCase() === "UTC") return new Zone("UTC", 0n, origin);
    try {
      nameAt(0n, name, "longOffset");
      // `Intl` also takes names such as PST and IST, which Python does not.
      if (/\/|^(GMT|[CEW]ET|[EHM]ST|\w{4,})$/.test(name)) return new Zone(name, undefined, origin);
    } catch {
      // The refusal below covers it.
    }
    return refuse(`there is no time zone "${name}". Write one such as "Europe/Berlin".`);
  }

  offsetAt(instant: bigint): bigint {
    return this.fixedOffset ?? readOffset(nameAt(instant, this.name, "longOffset"));
  }

  /** The offsets before and after the change that skips or repeats this clock. Without a change they are the same. */
  offsetsFor(clock: bigint): [bigint, bigint] {
    const [before, after] = [this.offsetAt(clock - DAY), this.offsetAt(clock + DAY)];
    if (before === after) return [before, after];
    const [fitsBefore, fitsAfter] = [before, after].map((offset) => this.offsetAt(clock - offset) === offset);
    if (fitsBefore === fitsAfter) return [before, after];
    return fitsBefore ? [before, before] : [after, after];
  }

  abbreviationAt(instant: bigint): string {
    if (this.fixedOffset !== undefined && (this.name === "UTC" || this.origin !== "dateutil")) return this.name;
    // Before 1997, many places had abbreviations that their English names do not tell.
    const isKnown = this.fixedOffset === undefined && instant > 27n * 366n * DAY && !MISNAMED.test(this.name);
    return (
      (isKnown ? ABBREVIATIONS[nameAt(instant, this.name, "long")] : undefined) ??
      refuse(`the abbreviation of the zone ${this.name} is not known. Print its offset, with %z.`)
    );
  }

  override attribute(name: string): Value | undefined {
    return name === "name" ? this.name : undefined;
  }

  override attributeNames(): string[] {
    return ["name"];
  }

  override identity(): string {
    return `zone ${this.origin} ${this.name}`;
  }

  override print(): string {
    const printsName = this.origin === "python" || (this.origin === "pendulum" && !/^[+-]/.test(this.name));
    return printsName ? this.name : this.represent();
  }
}

export const UTC = new Zone("UTC", 0n);

/** Python's `timezone(offset)`. */
export function fixedZone(offset: bigint, origin: Zone["origin"] = "python"): Zone {
  return new Zone(offset === 0n ? "UTC" : `UTC${offsetText(offset)}`, offset, origin);
}
