import { type Duration, formatDuration, parseDuration } from "./duration.js";
import type { TaskSettings } from "./manifest.js";
import { isSettingName, settingNameForm } from "./setting-names.js";
import { DEFAULT_POOL } from "./states.js";

/** At most `limit` attempts start in any `per` milliseconds. */
export interface Rate {
  limit: number;
  per: number;
}

/** The largest `slots` and `rate.limit` of a pool. */
export const MOST_SLOTS: number = 2 ** 31 - 1;

const LONGEST_NAME = 256;

/** Why a pool cannot be stored, whether it comes from the config, a command or the API. */
export function poolProblem(
  name: string,
  { slots, description = "" }: { slots?: number | undefined; description?: string | undefined },
): string | undefined {
  if (slots !== undefined && (!Number.isInteger(slots) || slots < 0 || slots > MOST_SLOTS))
    return `A pool's slots are a whole number from 0 to ${MOST_SLOTS}.`;
  if (!isSettingName(name, LONGEST_NAME)) return `A pool's name is ${settingNameForm(LONGEST_NAME)}.`;
  if (description.includes("\0") || /\p{Cs}/u.test(description))
    return "A pool's description must be valid Unicode without NUL.";
  return undefined;
}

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
