import { TaskflowError } from "./errors.js";

const UNITS = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
type Unit = keyof typeof UNITS;

/** `"500ms"`, `"30s"`, `"5m"`, `"2h"`, `"1d"`, or a number of milliseconds. */
export type Duration = number | `${number}${Unit}` | (string & {});

/** The longest delay that one `setTimeout` takes, in milliseconds. A longer one fires at once. */
export const LONGEST_TIMEOUT: number = 2 ** 31 - 1;

/** What a duration looks like, for errors. */
export const DURATION_FORMS = 'a duration such as "500ms", "30s", "5m", "2h" or "1d", or a number of milliseconds';

/** A duration in milliseconds, or `undefined` if the value is not one. */
export function parseDuration(value: unknown): number | undefined {
  if (typeof value === "number") return value >= 0 && value <= Number.MAX_SAFE_INTEGER ? value : undefined;
  const parts = typeof value === "string" ? /^(\d+(?:\.\d+)?)(ms|s|m|h|d)$/.exec(value) : null;
  return parts ? parseDuration(Math.round(Number(parts[1]) * UNITS[parts[2] as Unit])) : undefined;
}

/**
 * A duration in milliseconds.
 * @throws TaskflowError naming `field`.
 */
export function toMilliseconds(value: Duration, field: string): number {
  const milliseconds = parseDuration(value);
  if (milliseconds !== undefined) return milliseconds;
  const shown = typeof value === "string" ? JSON.stringify(value) : String(value);
  throw new TaskflowError("invalid", `${field} must be ${DURATION_FORMS}, not ${shown}.`);
}

/** Milliseconds for people to read: `250ms`, `1.5s`, `2m 5s`, `1d 3h`. */
export function formatDuration(milliseconds: number): string {
  if (milliseconds < UNITS.s) return `${Math.round(milliseconds)}ms`;
  if (milliseconds < UNITS.m) return `${Math.floor(milliseconds / 100) / 10}s`;
  const [large, small]: [Unit, Unit] =
    milliseconds < UNITS.h ? ["m", "s"] : milliseconds < UNITS.d ? ["h", "m"] : ["d", "h"];
  const rest = Math.floor((milliseconds % UNITS[large]) / UNITS[small]);
  return `${Math.floor(milliseconds / UNITS[large])}${large}${rest > 0 ? ` ${rest}${small}` : ""}`;
}

/** A limit as it would be written in an option, with nothing rounded: `250ms`, `90s`, `5m`, `36h`. */
export function exactDuration(milliseconds: number): string {
  const [unit, size] = Object.entries(UNITS).find(([, each]) => milliseconds >= each && milliseconds % each === 0) ?? [
    "ms",
    1,
  ];
  return `${milliseconds / size}${unit}`;
}

/** The milliseconds in an environment variable, which holds a number or a duration such as "5s". */
export function durationFromEnvironment(name: string): number | undefined {
  const text = process.env[name];
  return text ? toMilliseconds(/^\d+$/.test(text) ? Number(text) : (text as Duration), name) : undefined;
}
