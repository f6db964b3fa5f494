/** Lets work that a running task depends on ride out an outage of the database, or a full disk, of any length. */
import { setTimeout as sleep } from "node:timers/promises";

const RETRY_DELAY = 250;

/**
 * The system's errors, and PostgreSQL's classes 08 (connection), 53 (out of disk, memory or connections), 57P (an ended
 * session), 55P03, 57014, 25P03 and 25P04 (timeouts), 25006 (read-only, as during a failover), 40P01 (a deadlock, as with
 * maintenance) and 26000 (an earlier `Flight` on the connection failed before it prepared the statement).
 */
const OUTAGE_CODE =
  /^(ECONN|EPIPE|ETIMEDOUT|EHOST|ENET|EAI_AGAIN|ENOTFOUND|ENOSPC|EDQUOT|08|53|57P|55P03|57014|25P0[34]|25006|40P01|26000)/;
/** The wording of pg, which gives these no code, and of SQLite. */
const OUTAGE_TEXT = /Connection terminated|timeout expired|not queryable|disk is full/;

const failedConnections = new WeakSet<Error>();

/** Makes `isOutage` true of an error of connecting. Its code may be any, as for a login that is barred for maintenance. */
export function asOutage(error: unknown): unknown {
  if (error instanceof Error) failedConnections.add(error);
  return error;
}

export function isOutage(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  if (failedConnections.has(error)) return true;
  return OUTAGE_CODE.test(String((error as { code?: string }).code)) || OUTAGE_TEXT.test(error.message);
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

/**
 * Repeats `work`, which must be safe to repeat, for as long as the store is away or full.
 * The wait does not keep this process alive, so it ends with whatever it is for.
 */
export async function patiently<T>(work: () => Promise<T>): Promise<T> {
  for (; ; await sleep(RETRY_DELAY, null, { ref: false })) {
    try {
      return await work();
    } catch (error) {
      if (!isOutage(error)) throw error;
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
