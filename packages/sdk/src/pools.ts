import { type Duration, formatDuration, parseDuration } from "./duration.js";
import type { TaskSettings } from "./manifest.js";
import { DEFAULT_POOL } from "./states.js";

/** At most `limit` attempts start in any `per` milliseconds. */
export interface Rate {
  limit: number;
  per: number;
}

/** The largest `slots` and `rate.limit` of a pool. */
export const MOST_SLOTS: number = 2 ** 31 - 1;

/** The pools that a task takes, each with its slots. Only a policy can give a task a `pool` beside its `pools`. */
export function poolsOf({
  pools,
  pool = DEFAULT_POOL,
  poolSlots = 1,
}: Pick<TaskSettings, "pools" | "pool" | "poolSlots">): [name: string, slots: number][] {
  if (!pools) return [[pool, poolSlots]];
  return Object.entries(pool === DEFAULT_POOL ? pools : { [pool]: poolSlots, ...pools });
}

/** A rate as a config writes it, in the manifest's form. */
export function toRate(rate: { limit: number; per: Duration } | undefined): Rate | undefined {
  return rate && { limit: rate.limit, per: parseDuration(rate.per) ?? 0 };
}

/** `10/1s`, which `parseRate` reads. */
export function formatRate({ limit, per }: Rate): string {
  const short = formatDuration(per);
  return `${limit}/${parseDuration(short) === per ? short : per % 1000 === 0 ? `${per / 1000}s` : `${per}ms`}`;
}

/** What a rate looks like, for errors. */
export const RATE_FORM = "a number of attempts and a duration, such as 10/1s or 500/1h";

/** Reads `10/1s` or `10/s`. Gives `undefined` for any other text. */
export function parseRate(text: string): Rate | undefined {
  const [, count, length, unit] = /^(\d+)\s*\/\s*([\d.]*)([a-z]+)$/.exec(text.trim()) ?? [];
  const [limit, per] = [Number(count), parseDuration(`${length || 1}${unit}`)];
  return limit > 0 && limit <= MOST_SLOTS && per ? { limit, per } : undefined;
}
