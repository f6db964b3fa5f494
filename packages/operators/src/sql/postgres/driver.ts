import type { Connection } from "@taskflow/sdk/connection";
import { TaskflowError } from "@taskflow/sdk/errors";
import pg from "pg";
import { toJson } from "../../fragment.js";
import { backslashRefused, rolledBack, type Session, type Statement } from "../session.js";
import { describe } from "./describe.js";
import { closeLists } from "./lists.js";
import { TIME_TYPES, types } from "./parsers.js";

/** Statements that leave nothing behind in a session. After any other, the connection is closed and not reused. */
const STATELESS = /^(SELECT|INSERT|UPDATE|DELETE|MERGE|WITH|VALUES|BEGIN|COMMIT|ROLLBACK)\b/;
const LEAVES_STATE = /set_config|advisory_lock|\btemp(orary)?\b/i;

/** A client that keeps the settings which the server reports, such as `DateStyle`. */
class Client extends pg.Client {
  readonly settings = new Map<string, string>();

  constructor(config?: pg.ClientConfig) {
    super(config);
    this.connection.on("parameterStatus", (status: { parameterName: string; parameterValue: string }) =>
      this.settings.set(status.parameterName, status.parameterValue),
    );
  }

  /** The `DateStyle`, if it is one that the parsers cannot read. */
  get foreignDateStyle(): string | undefined {
    const style = this.settings.get("DateStyle");
    return style?.startsWith("ISO") ? undefined : style;
  }
}

const pools = new Map<string, pg.Pool>();
const ignore = (): void => {};

function poolFor(config: pg.ClientConfig, url: string): pg.Pool {
  let pool = pools.get(url);
  if (!pool) {
    // A connection that breaks while idle leaves the pool; one that breaks in use fails its query.
    pool = new pg.Pool({ ...config, Client, max: 16, idleTimeoutMillis: 2000, allowExitOnIdle: true });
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

/** The driver writes and reads UTF-8, whatever `client_encoding` a script has set. Only ASCII is the same in all. */
function checkEncoding(client: Client, text: () => string): void {
  const encoding = client.settings.get("client_encoding") ?? "UTF8";
  if (/^(UTF8|UNICODE|SQL_ASCII)$/.test(encoding) || /^\p{ASCII}*$/u.test(text())) return;
  throw new TaskflowError(
    "invalid",
    `Text travels as UTF-8, so client_encoding ${encoding} would garble it. Remove that setting.`,
  );
}

async function query(client: Client, statement: Statement): Promise<pg.QueryResult> {
  if (statement.quotesBackslash && client.settings.get("standard_conforming_strings") === "off") {
    throw backslashRefused("standard_conforming_strings off");
  }
  const text = await closeLists(client, statement);
  checkEncoding(client, () => text);
  // A script's own DateStyle holds, except for a statement that gives times back.
  const style = client.foreignDateStyle;
  const givesTimes = style && (await describe(client, text))?.columns.some((type) => TIME_TYPES.has(type));
  if (givesTimes) await client.query("SET DateStyle = ISO");
  // The extended protocol takes one statement only, whatever the text holds.
  const result = await client.query({ text, ...(statement.values.length > 0 && { queryMode: "extended" }) });
  if (givesTimes) await client.query("SELECT set_config('DateStyle', $1, false)", [style]);
  checkEncoding(client, () => toJson(result.rows));
  return result;
}

export async function openPostgres({ url }: Connection, signal: AbortSignal): Promise<Session> {
  const config = { connectionString: url.replace(/^[^:]+/, "postgres"), types, fallback_application_name: "taskflow" };
  const client = (await poolFor(config, url).connect()) as pg.PoolClient & Client;
  let reusable = true;
  let isFirst = true;
  const onAbort = (): void => void cancel(config, client).catch(ignore);
  signal.addEventListener("abort", onAbort);
  return {
    async execute(statement) {
      // As psycopg2 does. It keeps the order of day and month in which the server reads dates.
      if (isFirst && client.foreignDateStyle) await client.query("SET DateStyle = ISO");
      isFirst = false;
      reusable &&= STATELESS.test(statement.start) && !LEAVES_STATE.test(statement.shape);
      const { rows, rowCount, command } = await query(client, statement);
      if (command === "ROLLBACK" && /^(COMMIT|END)\b/.test(statement.start)) throw rolledBack();
      return { rows, changed: command === "SELECT" ? 0 : (rowCount ?? 0) };
    },
    release() {
      signal.removeEventListener("abort", onAbort);
      client.release(!reusable || client.getTransactionStatus() !== "I" || signal.aborted);
    },
  };
}
