import type { Connection } from "@taskflow/sdk/connection";
import pg from "pg";
import { exactInteger, type Session } from "./session.js";

const { builtins, getTypeParser } = pg.types;
const TEXT_ARRAY = 1009;
/** Statements that leave nothing behind in a session. After any other, the connection is closed and not reused. */
const STATELESS = /^(SELECT|INSERT|UPDATE|DELETE|MERGE|WITH|VALUES|BEGIN|COMMIT|ROLLBACK)\b/;
const LEAVES_STATE = /set_config|advisory_lock|\btemp(orary)?\b/i;

type Parser = (text: string) => unknown;
const builtIn = getTypeParser as (type: number) => Parser;

function listOf(parse: Parser): Parser {
  const each = (item: unknown): unknown =>
    Array.isArray(item) ? item.map(each) : item === null ? null : parse(item as string);
  return (text) => each(builtIn(TEXT_ARRAY)(text));
}

const integer: Parser = (text) => exactInteger(BigInt(text));
const utc: Parser = (text) => builtIn(builtins.TIMESTAMPTZ)(text.replace(/(?<=\d)( BC)?$/, "+00$1"));

/** The driver would give a bigint as text, and read dates and timestamps in the worker's time zone. */
const PARSERS: Record<number, Parser> = {
  [builtins.INT8]: integer,
  [builtins.DATE]: String,
  [builtins.TIMESTAMP]: utc,
  [builtins.INTERVAL]: String,
  1016: listOf(integer),
  1182: listOf(String),
  1115: listOf(utc),
  1187: listOf(String),
};

const pools = new Map<string, pg.Pool>();
const ignore = (): void => {};

function poolFor(config: pg.ClientConfig, url: string): pg.Pool {
  let pool = pools.get(url);
  if (!pool) {
    // A connection that breaks while idle leaves the pool; one that breaks in use fails its query.
    pool = new pg.Pool({ ...config, max: 16, idleTimeoutMillis: 2000, allowExitOnIdle: true });
    pools.set(
      url,
      pool.on("error", ignore).on("connect", (client) => client.on("error", ignore)),
    );
  }
  return pool;
}

/** Closing a socket does not stop the statement that it carried. */
async function cancel(config: pg.ClientConfig, client: pg.PoolClient): Promise<void> {
  const other = new pg.Client(config).on("error", ignore);
  await other.connect();
  const { processID } = client as unknown as { processID: number };
  await other.query("SELECT pg_cancel_backend($1)", [processID]).finally(() => other.end());
}

export async function openPostgres({ url }: Connection, signal: AbortSignal): Promise<Session> {
  const types = { getTypeParser: (type: number) => PARSERS[type] ?? builtIn(type) } as pg.CustomTypesConfig;
  const config = { connectionString: url.replace(/^[^:]+/, "postgres"), types, fallback_application_name: "taskflow" };
  const client = await poolFor(config, url).connect();
  let reusable = true;
  let inTransaction = false;
  const onAbort = (): void => void cancel(config, client).catch(ignore);
  signal.addEventListener("abort", onAbort);
  return {
    begin: "BEGIN",
    async execute({ text, values, start }) {
      reusable &&= STATELESS.test(start) && !LEAVES_STATE.test(text);
      const { rows, rowCount, command } = await client.query(text, values);
      if (command === "ROLLBACK" && /^(COMMIT|END)\b/.test(start)) {
        throw new Error("The transaction was rolled back, because one of its statements failed.");
      }
      if (command === "BEGIN" || command === "COMMIT") inTransaction = command === "BEGIN";
      return { rows, changed: command === "SELECT" ? 0 : (rowCount ?? 0) };
    },
    release() {
      signal.removeEventListener("abort", onAbort);
      client.release(!reusable || inTransaction || signal.aborted);
    },
  };
}
