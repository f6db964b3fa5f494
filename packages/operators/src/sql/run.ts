import { connection } from "@taskflow/sdk/connection";
import { isTaskflowError, messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { findScope } from "@taskflow/sdk/scope";
import { abortSignal } from "../abort.js";
import { toJson } from "../fragment.js";
import { lazy } from "../lazy.js";
import { mask } from "../masking.js";
import { argumentsToFragment } from "../template/template.js";
import { bindQuery, type Statement } from "./bind.js";
import type { Outcome, Session } from "./session.js";
import { SqlError, type Execute } from "./sql.js";
import type { Dialect } from "./tokens.js";

const BEGINS = /^(BEGIN|START TRANSACTION)\b/;
const ENDS = /^(COMMIT|END|ABORT|ROLLBACK(?!.* TO\b))\b/;
/** Statements that cannot run inside a transaction, or would do nothing there. */
const STANDS_ALONE =
  /^(VACUUM|PRAGMA|ATTACH|DETACH|ALTER SYSTEM|(CREATE|DROP) (DATABASE|TABLESPACE))\b|\bCONCURRENTLY\b/;
const VALUES_SHOWN = 20;

const postgres = lazy(() => import("./postgres.js"));
const sqlite = lazy(() => import("./sqlite.js"));

const plain = (text: string): Statement => ({ text, values: [], start: text });

/** A connection's database, for the length of one query or transaction. */
class Client {
  private session: Promise<Session> | undefined;
  private ended = false;

  constructor(
    private readonly id: string,
    private readonly dialect: Dialect,
    private readonly open: () => Promise<Session>,
    private readonly signal: AbortSignal,
  ) {}

  async prepare(first: unknown, values: readonly unknown[]): Promise<Statement[]> {
    const statements = bindQuery(await argumentsToFragment(first, values), this.dialect);
    if (statements.length === 0) throw new TaskflowError("invalid", "The query is empty.");
    findScope()?.rendered(`sql: ${this.id}`, statements.map(show).join(";\n"));
    return statements;
  }

  /** Runs the statements in order, and gives the last one's outcome. */
  async execute(statements: readonly Statement[]): Promise<Outcome> {
    let outcome: Outcome = { rows: [], changed: 0 };
    for (const statement of statements) {
      const result = await this.explaining(statement, async () => (await this.connect()).execute(statement));
      if (!ENDS.test(statement.start)) outcome = result;
    }
    return outcome;
  }

  async transaction<T>(work: () => Promise<T>): Promise<T> {
    const { begin } = await this.explaining(undefined, () => this.connect());
    await this.execute([plain(begin)]);
    const result = await work();
    await this.execute([plain("COMMIT")]);
    return result;
  }

  async release(): Promise<void> {
    this.ended = true;
    (await this.session?.catch(() => undefined))?.release();
  }

  private async connect(): Promise<Session> {
    const session = await (this.session ??= this.open());
    if (this.ended) throw new TaskflowError("invalid", "This transaction has ended. Await each query inside it.");
    this.signal.throwIfAborted();
    return session;
  }

  private async explaining<T>(statement: Statement | undefined, work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      this.signal.throwIfAborted();
      throw isTaskflowError(error) ? error : sqlError(this.id, error, statement);
    }
  }
}

function show({ text, values }: Statement): string {
  if (values.length === 0) return text;
  const brief = (value: unknown): string => {
    if (value instanceof Uint8Array) return `${value.length} bytes`;
    if (Array.isArray(value)) return `${value.length} items`;
    return toJson(typeof value === "string" ? mask(value).slice(0, 200) : value);
  };
  const more = values.length > VALUES_SHOWN ? `, and ${values.length - VALUES_SHOWN} more` : "";
  return `${text}\n-- values: ${values.slice(0, VALUES_SHOWN).map(brief).join(", ")}${more}\n`;
}

function sqlError(id: string, error: unknown, statement: Statement | undefined): SqlError {
  const { code, detail } = error as { code?: string; detail?: string };
  const message = messageOf(error) || String(code);
  const lines = [`The query on "${id}" failed: ${message}`, detail];
  if (
    statement?.values.length &&
    /near "(\?|\$\d+)"|parameters? (are )?(not allowed|prohibited)|no parameter \$|bind message/.test(message)
  ) {
    lines.push(
      'The database takes no bound value there. For a name use sql.ident() or "| ident"; for trusted SQL, sql.raw() or "| raw".',
    );
  }
  lines.push(statement && `  in: ${mask(statement.text).slice(0, 500)}`);
  return new SqlError(lines.filter(Boolean).join("\n"), code);
}

async function withClient<T>(id: string, work: (client: Client) => Promise<T>): Promise<T> {
  const target = await connection(id);
  const signal = abortSignal();
  let client: Client;
  if (/^postgres(ql)?(\+|$)/.test(target.type)) {
    client = new Client(id, "postgres", async () => (await postgres()).openPostgres(target, signal), signal);
  } else if (target.type === "sqlite") {
    client = new Client(id, "sqlite", async () => (await sqlite()).openSqlite(target, signal), signal);
  } else {
    throw new TaskflowError("invalid", `sql needs a postgres:// or sqlite: connection, and "${id}" is ${target.type}.`);
  }
  try {
    return await work(client);
  } finally {
    await client.release();
  }
}

/** Runs one query. Several statements run in one transaction, unless they manage their own or cannot be in one. */
export function runQuery(id: string, first: unknown, values: readonly unknown[]): Promise<Outcome> {
  return withClient(id, async (client) => {
    const statements = await client.prepare(first, values);
    const lastControl = statements.findLast(({ start }) => BEGINS.test(start) || ENDS.test(start));
    if (lastControl && BEGINS.test(lastControl.start)) {
      throw new TaskflowError(
        "invalid",
        "A transaction cannot span calls. Use sql(id).transaction(async (tx) => ...).",
      );
    }
    const asWritten =
      statements.length === 1 || lastControl || statements.some(({ start }) => STANDS_ALONE.test(start));
    return asWritten ? client.execute(statements) : client.transaction(() => client.execute(statements));
  });
}

/** Commits what `work` does, or rolls it back if `work` throws. */
export function runTransaction<T>(id: string, work: (execute: Execute) => Promise<T>): Promise<T> {
  return withClient(id, (client) =>
    client.transaction(() => work(async (first, values) => client.execute(await client.prepare(first, values)))),
  );
}
