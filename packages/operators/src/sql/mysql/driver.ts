import type { Socket } from "node:net";
import type { Connection } from "@taskflow/sdk/connection";
import mysql from "mysql2/promise";
import { backslashRefused, rolledBack, type Outcome, type Session } from "../session.js";
import { optionsOf } from "./options.js";

/** Statements that leave nothing behind in a session. After any other, the connection is closed and not reused. */
const STATELESS = /^(SELECT|INSERT|UPDATE|DELETE|REPLACE|BEGIN|COMMIT|ROLLBACK)$/;
const LEAVES_STATE = /@|get_lock/i;
/** Bits of the status that the server sends with each answer that is not rows. */
const [IN_TRANSACTION, NO_BACKSLASH_ESCAPES] = [0x1, 0x200];
/** How long an unused connection is kept, in milliseconds. */
const IDLE = 2000;

const pools = new Map<string, mysql.Pool>();
/** For each connection that has been used, the timer that closes it. The pool's own would keep the process alive. */
const idleTimers = new WeakMap<Socket, NodeJS.Timeout>();
const ignore = (): void => {};

/** Closing a socket does not stop the statement that it carried. */
async function cancel(target: Connection, threadId: number): Promise<void> {
  const other = await mysql.createConnection(optionsOf(target));
  await other.query(`KILL QUERY ${threadId}`).finally(() => other.end());
}

/** A `CALL` gives the rows of each of its queries, and then its own answer. */
function outcomeOf(result: unknown, command: string): Outcome {
  if (!Array.isArray(result)) return { rows: [], changed: (result as mysql.ResultSetHeader).affectedRows };
  const rows = (Array.isArray(result[0]) ? result.findLast(Array.isArray) : result) as Outcome["rows"];
  return { rows, changed: /^(INSERT|DELETE|REPLACE)$/.test(command) ? rows.length : 0 };
}

export async function openMysql(target: Connection, signal: AbortSignal): Promise<Session> {
  const pool = pools.get(target.url) ?? mysql.createPool({ ...optionsOf(target), connectionLimit: 16 });
  pools.set(target.url, pool);
  const client = await pool.getConnection();
  const socket = (client.connection as unknown as { stream: Socket }).stream.ref();
  let isNew = !idleTimers.has(socket);
  clearTimeout(idleTimers.get(socket));
  const hasStatus = async (bit: number): Promise<boolean> =>
    ((await client.query<mysql.ResultSetHeader>("DO 0"))[0].serverStatus & bit) !== 0;
  let [reusable, inTransaction, lostTransaction] = [true, false, false];
  const onAbort = (): void => void cancel(target, client.threadId).catch(ignore);
  signal.addEventListener("abort", onAbort);
  return {
    async execute({ text, shape, command, quotesBackslash }) {
      if (lostTransaction) throw rolledBack();
      // A TIMESTAMP travels as text in the session's zone, without an offset.
      if (isNew) await client.query("SET time_zone = '+00:00', autocommit = 1");
      isNew = false;
      if (quotesBackslash && (await hasStatus(NO_BACKSLASH_ESCAPES))) throw backslashRefused("NO_BACKSLASH_ESCAPES");
      reusable &&= STATELESS.test(command) && !LEAVES_STATE.test(shape);
      try {
        const [result] = await client.query(text);
        if ("serverStatus" in result) inTransaction = (result.serverStatus & IN_TRANSACTION) !== 0;
        // A SLEEP that is killed returns as if it had ended.
        signal.throwIfAborted();
        return outcomeOf(result, command);
      } catch (error) {
        // A deadlock ends the transaction, and the next statement would commit by itself.
        lostTransaction = inTransaction && !(await hasStatus(IN_TRANSACTION).catch(ignore));
        throw error;
      }
    },
    release() {
      signal.removeEventListener("abort", onAbort);
      if (!reusable || inTransaction || isNew || signal.aborted) return client.destroy();
      idleTimers.set(socket.unref(), setTimeout(() => client.destroy(), IDLE).unref());
      client.release();
    },
  };
}
