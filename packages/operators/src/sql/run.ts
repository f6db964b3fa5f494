import { connection, type Connection } from "@taskflow/sdk/connection";
import { isTaskflowError, TaskflowError } from "@taskflow/sdk/errors";
import { findScope } from "@taskflow/sdk/scope";
import { abortSignal } from "../abort.js";
import { argumentsToFragment } from "../template/template.js";
import { bindQuery } from "./bind.js";
import type { Dialect } from "./dialect.js";
import { duckdb } from "./duckdb/dialect.js";
import { showStatement, sqlError } from "./explain.js";
import { withPlainExtras } from "./extras.js";
import { mysql } from "./mysql/dialect.js";
import { postgres } from "./postgres/dialect.js";
import { checkClosed, checkInTransaction, isControl, planScript } from "./script.js";
import { plainStatement, rolledBack, type Outcome, type Session, type Statement } from "./session.js";
import type { Execute, SqlOptions } from "./sql.js";
import { sqlite } from "./sqlite/dialect.js";

/** By a connection's type, without a suffix such as `+psycopg2`. */
const DIALECTS = new Map(Object.entries({ postgres, postgresql: postgres, sqlite, mysql, mariadb: mysql, duckdb }));

/** A connection's database, for the length of one query or transaction. */
class Client {
  private session: Promise<Session> | undefined;
  private ended = false;
  /** Settles when the statements that were given so far have. */
  private idle: Promise<unknown> = Promise.resolve();
  /** Whether a call failed after some of its statements had run. Those must not be committed. */
  private halfDone = false;
  private readonly signal = abortSignal();

  constructor(
    private readonly target: Connection,
    readonly dialect: Dialect,
  ) {}

  async prepare(first: unknown, values: readonly unknown[]): Promise<Statement[]> {
    const statements = bindQuery(await argumentsToFragment(first, values), this.dialect);
    if (statements.length === 0) throw new TaskflowError("invalid", "The query is empty.");
    findScope()?.rendered(`sql: ${this.target.id}`, statements.map(showStatement).join(";\n"));
    return statements;
  }

  /** Runs the statements after those of earlier calls, and gives the outcome of `last`. */
  execute(statements: readonly Statement[], last = statements.at(-1)): Promise<Outcome> {
    const done = this.idle.then(async () => {
      let outcome: Outcome = { rows: [], changed: 0 };
      for (const [index, statement] of statements.entries()) {
        const result = await this.send(statement).catch((error: unknown) => {
          this.halfDone ||= index > 0;
          this.signal.throwIfAborted();
          throw isTaskflowError(error) ? error : sqlError(this.target.id, error, statement);
        });
        if (statement === last) outcome = result;
      }
      return outcome;
    });
    this.idle = done.catch(() => {});
    return done;
  }

  async release(): Promise<void> {
    this.ended = true;
    await this.idle;
    (await this.session?.catch(() => undefined))?.release();
  }

  private async send(statement: Statement): Promise<Outcome> {
    if (this.ended) throw new TaskflowError("invalid", "This transaction has ended. Await each query inside it.");
    const session = await (this.session ??= this.dialect.open(this.target, this.signal));
    this.signal.throwIfAborted();
    if (this.halfDone && statement.start === "COMMIT") throw rolledBack();
    const outcome = await session.execute(statement);
    if (statement.start.startsWith("ROLLBACK")) this.halfDone = false;
    return outcome;
  }
}

async function withClient<T>(id: string, work: (client: Client) => Promise<T>): Promise<T> {
  const target = withPlainExtras(await connection(id));
  const dialect = DIALECTS.get(target.type.replace(/\+.*/, ""));
  if (!dialect) {
    throw new TaskflowError(
      "invalid",
      `sql needs a postgres://, mysql://, sqlite: or duckdb: connection, and "${id}" is ${target.type}.`,
    );
  }
  const client = new Client(target, dialect);
  try {
    return await work(client);
  } finally {
    await client.release();
  }
}

/** Runs one query, whose statements take effect together or not at all, unless `autocommit` is set. */
export function runQuery(
  id: string,
  options: SqlOptions,
  first: unknown,
  values: readonly unknown[],
): Promise<Outcome> {
  return withClient(id, async (client) => {
    const statements = await client.prepare(first, values);
    checkClosed(statements);
    const plan = options.autocommit ? statements : planScript(statements, client.dialect);
    return client.execute(
      plan,
      statements.findLast((statement) => !isControl(statement)),
    );
  });
}

/** Commits what `work` does, or rolls it back if `work` throws. */
export function runTransaction<T>(id: string, work: (execute: Execute) => Promise<T>): Promise<T> {
  return withClient(id, async (client) => {
    await client.execute([plainStatement(client.dialect.transactions.begin)]);
    const result = await work(async (first, values) => {
      const statements = await client.prepare(first, values);
      checkInTransaction(statements, client.dialect);
      return client.execute(statements);
    });
    await client.execute([plainStatement("COMMIT")]);
    return result;
  });
}
