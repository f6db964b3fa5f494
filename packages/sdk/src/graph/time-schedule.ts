/** Checks the parts of a `schedule` that name times: its crons, and the days that it leaves out. */
import { isLeftOut, ONCE, parseCron } from "../cron.js";
import { causeAndFix } from "./problems.js";
import { describe } from "./values.js";

type Refuse = (field: "schedule", message: string, fix: string) => undefined;

const MOST_CRONS = 100;
const MOST_DAYS = 5000;
const DAY = 86_400_000;
/** Every pairing of a day of the year with a weekday occurs between 1970 and this time. */
const END_OF_CYCLE = Date.UTC(1999, 0);

/** Gives the manifest's form of one cron or a list of them, with the days in `except`. */
export function checkCrons(
  given: unknown,
  except: unknown,
  refuse: Refuse,
): { cron: string | string[]; except?: string[] } | undefined {
  const listed: unknown[] = [given].flat();
  if (listed.length === 0 || listed.length > MOST_CRONS || !listed.every((cron) => typeof cron === "string")) {
    const fix = `Give a cron expression, or a list of 1 to ${MOST_CRONS} of them.`;
    return refuse("schedule", `The schedule's cron cannot be ${describe(given)}.`, fix);
  }
  const crons = [...new Set(listed.map((cron) => cron.trim()))];
  const days = checkExcept(except, refuse);
  if (!days) return undefined;
  if (crons.some((cron) => cron.toLowerCase() === ONCE)) {
    if (crons.length === 1 && !days.except) return { cron: ONCE };
    return refuse("schedule", `"${ONCE}" takes no other cron and no except.`, "Set its time with startDate.");
  }
  if (!crons.every((cron) => isGood(cron, refuse))) return undefined;
  if (days.except && !crons.some((cron) => survives(cron, days.except!)))
    return refuse("schedule", "schedule.except leaves out every tick.", "Remove a day, or give it a year.");
  return { cron: crons.length === 1 ? crons[0]! : crons, ...days };
}

/** Gives the days in order, or `{}` if there are none. */
export function checkExcept(given: unknown = [], refuse: Refuse): { except?: string[] } | undefined {
  const fix = 'List days as "2026-12-25", or as "12-25" for every year.';
  if (!Array.isArray(given)) return refuse("schedule", `schedule.except cannot be ${describe(given)}.`, fix);
  const wrong = given.findIndex((day) => !isDay(day));
  if (wrong >= 0) return refuse("schedule", `schedule.except has ${describe(given[wrong])}, which is no day.`, fix);
  const except = [...new Set<string>(given)].sort();
  if (except.length > MOST_DAYS)
    return refuse("schedule", `schedule.except has ${except.length} days, and the limit is ${MOST_DAYS}.`, fix);
  if (except.filter((day) => day.length === 5).length === 366)
    return refuse("schedule", "schedule.except leaves out every day.", "Remove a day, or give it a year.");
  return except.length > 0 ? { except } : {};
}

function isDay(day: unknown): boolean {
  if (typeof day !== "string" || !/^(\d{4}-)?\d\d-\d\d$/.test(day)) return false;
  const dated = day.length === 5 ? `2000-${day}` : day;
  // Date rolls 30 February over into March, so the day must survive a round trip.
  return new Date(dated).toJSON()?.startsWith(dated) === true;
}

/** Parsing an expression costs as much as wiring several tasks, and a project's DAGs share a few. */
const goodCrons = new Set<string>();

function isGood(cron: string, refuse: Refuse): true | undefined {
  try {
    if (!goodCrons.has(cron) && parseCron(cron).nextRun(new Date(0))) goodCrons.add(cron);
    if (goodCrons.has(cron)) return true;
    return refuse("schedule", `The cron expression "${cron}" never matches a date.`, "Check its day and month.");
  } catch (error) {
    const { message, fix } = causeAndFix(error);
    return refuse("schedule", message, fix);
  }
}

/** Whether the cron has a tick on a day that is not left out every year. */
function survives(expression: string, except: readonly string[]): boolean {
  const cron = parseCron(expression);
  for (let time = 0; time < END_OF_CYCLE;) {
    const tick = cron.nextRun(new Date(time - 1))!.getTime();
    if (!isLeftOut(except, tick)) return true;
    time = (Math.floor(tick / DAY) + 1) * DAY;
  }
  return false;
}
