/** Cron expressions, read the same way by the build that checks them and the timetable that fires them. */
import { Cron, CronPattern } from "croner";
import { messageOf, TaskflowError } from "./errors.js";

const PRESETS = new Map([
  ["@hourly", "0 * * * *"],
  ["@daily", "0 0 * * *"],
  ["@midnight", "0 0 * * *"],
  ["@weekly", "0 0 * * 0"],
  ["@monthly", "0 0 1 * *"],
  ["@quarterly", "0 0 1 */3 *"],
  ["@yearly", "0 0 1 1 *"],
  ["@annually", "0 0 1 1 *"],
]);

/** The schedule with a single tick. It stands where a cron does, but `parseCron` does not take it. */
export const ONCE = "@once";

const FORMS = `Write five fields (minute, hour, day, month, weekday), six with seconds first, or one of ${[...PRESETS.keys(), ONCE].join(", ")}.`;

/**
 * Parses an expression or a preset. One that names every hour follows real time through a clock change. Any other
 * fires a skipped time once, as the gap ends, and a repeated time once, on its first occurrence.
 * @throws TaskflowError if the expression is malformed. It does not check the zone.
 */
export function parseCron(expression: string, timezone = "UTC"): Cron {
  const text = expression.trim();
  const fields = (PRESETS.get(text.toLowerCase()) ?? text).split(/\s+/);
  if (fields.length === 5) fields.unshift("0");
  try {
    if (fields.length !== 6)
      throw new Error(text.startsWith("@") ? "there is no such preset" : "it has the wrong number of fields");
    const { second, minute, hour } = new CronPattern(fields.join(" "), undefined, { sloppyRanges: true });
    // Croner tells the two kinds apart by their spelling: lists alone make a fixed time, and a wildcard an interval.
    const time = [listOf(second), listOf(minute), hour.every(Boolean) ? "*" : listOf(hour)];
    const zone = timezone === "UTC" ? { utcOffset: 0 } : { timezone };
    return new Cron([...time, ...fields.slice(3)].join(" "), {
      ...zone,
      sloppyRanges: true,
      fixedTimeRule: "no-wildcard",
    });
  } catch (error) {
    const cause = messageOf(error)
      .replace(/^CronPattern: /, "")
      .replace(/\.$/, "");
    throw new TaskflowError("invalid", `"${expression}" is not a cron expression: ${cause}. ${FORMS}`);
  }
}

/** Whether a schedule's `except` names the day of a wall time, which is a clock's reading taken as if it were UTC. */
export function isLeftOut(except: readonly string[], wallTime: number): boolean {
  const day = new Date(wallTime).toISOString().slice(0, 10);
  return except.includes(day) || except.includes(day.slice(5));
}

function listOf(flags: readonly number[]): string {
  return flags.flatMap((set, value) => (set ? [value] : [])).join(",");
}
