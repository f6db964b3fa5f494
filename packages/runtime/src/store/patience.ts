/** Lets work that a running task depends on ride out a restart of PostgreSQL. */
import { setTimeout as sleep } from "node:timers/promises";

const PATIENCE = 120_000;
const RETRY_DELAY = 250;

/** The system's errors, PostgreSQL's classes 08 (connection) and 57P (shutdown and start-up), and pg's own wording. */
function isOutage(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  const { code = "" } = error as { code?: string };
  const lost = /^(ECONN|EPIPE|ETIMEDOUT|EHOST|ENET|EAI_AGAIN|ENOTFOUND|08|57P0[123])/.test(code);
  return lost || /Connection terminated|timeout exceeded when trying to connect|not queryable/.test(error.message);
}

/** SQLITE_TOOBIG, SQLITE_CONSTRAINT, SQLITE_MISMATCH and SQLITE_RANGE. */
const SQLITE_REFUSALS = [18, 19, 20, 25];

/**
 * Whether the data is at fault, so that trying again cannot help. For PostgreSQL those are the classes 22 (data), 23
 * (constraints), 54 (limits) and P0 (a trigger's exception), and XX000, which it gives for too large an allocation.
 */
export function isRefusal(error: unknown): boolean {
  if (error instanceof TypeError || error instanceof RangeError || error instanceof SyntaxError) return true;
  const { code, errcode } = Object(error) as { code?: unknown; errcode?: number };
  return errcode === undefined
    ? /^((22|23|54|P0)...|XX000)$/.test(String(code))
    : SQLITE_REFUSALS.includes(errcode & 255);
}

/** Repeats `work`, which must be safe to repeat, while the database cannot be reached, for up to two minutes. */
export async function patiently<T>(work: () => Promise<T>): Promise<T> {
  for (const giveUpAt = Date.now() + PATIENCE; ; await sleep(RETRY_DELAY)) {
    try {
      return await work();
    } catch (error) {
      if (!isOutage(error) || Date.now() > giveUpAt) throw error;
    }
  }
}

/** The same object, with each of its asynchronous methods made patient. */
export function patient<T extends object>(target: T): T {
  return new Proxy(target, {
    get(_target, name) {
      const member: unknown = Reflect.get(target, name);
      if (typeof member !== "function") return member;
      return (...args: unknown[]) => patiently(() => Reflect.apply(member, target, args) as Promise<unknown>);
    },
  });
}
