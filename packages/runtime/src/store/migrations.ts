import { TaskflowError } from "@taskflow/sdk/errors";
import { DEFAULT_POOL, DEFAULT_POOL_SLOTS } from "@taskflow/sdk/states";
import type { Database, Dialect, Queries, Transaction } from "./database.js";
import { accessTables } from "./schema/access.js";
import { assetDateTables } from "./schema/asset-dates.js";
import { assetTriggerTables } from "./schema/asset-triggers.js";
import { cacheTables } from "./schema/cache.js";
import { clusterTables } from "./schema/cluster.js";
import { heldUpdateTable } from "./schema/held-updates.js";
import { historyTables } from "./schema/history.js";
import { deliveryColumns } from "./schema/deliveries.js";
import { handoverTables } from "./schema/handover.js";
import { instanceStateTable } from "./schema/instance-state.js";
import { limitTables } from "./schema/limits.js";
import { noteTables } from "./schema/notes.js";
import { offloadedTable } from "./schema/offloaded.js";
import { readerTables } from "./schema/readers.js";
import { paceTable } from "./schema/paces.js";
import { recoveryTables } from "./schema/recovery.js";
import { keepsBuildColumn, repairColumns } from "./schema/repair.js";
import { runTables } from "./schema/runs.js";
import { scheduleTables } from "./schema/schedules.js";
import { secretTables } from "./schema/secrets.js";
import { shortLogTable } from "./schema/short-logs.js";
import { teamTables } from "./schema/team.js";

/** SQL, or a step that changes the rows of a store that has some. `home` is the database's folder, if that is a file. */
type Migration =
  | ((dialect: Dialect) => string)
  | { change(tx: Transaction, home: string | undefined): Promise<unknown> };

/** Migration N is at position N - 1. One that has been released never changes. */
const MIGRATIONS: readonly Migration[] = [
  (dialect) => `
    CREATE TABLE migrations (version INTEGER PRIMARY KEY);
    ${[runTables, secretTables, accessTables, scheduleTables, clusterTables].map((tables) => tables(dialect)).join("\n")}
    INSERT INTO pools (name, slots, description) VALUES ('${DEFAULT_POOL}', ${DEFAULT_POOL_SLOTS}, 'Tasks that name no pool');
  `,
  instanceStateTable,
  noteTables,
  recoveryTables,
  {
    change: async (tx, home) =>
      home !== undefined && (await import("./schema/relay-logs.js")).takeInRelayLogs(tx, home),
  },
  teamTables,
  historyTables,
  repairColumns,
  deliveryColumns,
  handoverTables,
  keepsBuildColumn,
  offloadedTable,
  assetTriggerTables,
  cacheTables,
  limitTables,
  assetDateTables,
  readerTables,
  paceTable,
  shortLogTable,
  heldUpdateTable,
  { change: async (tx) => (await import("./schema/asset-names.js")).nameAssets(tx) },
  () => "ALTER TABLE log_chunks ADD COLUMN write_id BIGINT;",
];

/** The store format that this release writes. */
export const STORE_VERSION: number = MIGRATIONS.length;

async function storedVersion(queries: Queries, dialect: Dialect): Promise<number> {
  const exists = await (dialect.name === "sqlite"
    ? queries.get("SELECT 1 FROM sqlite_schema WHERE name = 'migrations'")
    : checkDatabase(queries));
  const row = exists && (await queries.get<{ version: number }>("SELECT max(version) AS version FROM migrations"));
  const version = row ? (row as { version: number }).version : 0;
  if (version > STORE_VERSION) {
    throw new TaskflowError(
      "conflict",
      `The store has format ${version}, and this Taskflow reads up to format ${STORE_VERSION}. Nothing was changed. Upgrade taskflow-ts to open it.`,
    );
  }
  return version;
}

/** Refuses a PostgreSQL database in which a store cannot be made, or would not work. Says whether it has one. */
async function checkDatabase(queries: Queries): Promise<boolean> {
  const sql = `SELECT current_setting('server_encoding') AS encoding, current_user AS role,
    has_schema_privilege(current_schema(), 'CREATE') AS creates,
    EXISTS (SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'migrations') AS used`;
  type Facts = { encoding: string; role: string; creates: boolean | null; used: boolean };
  const { encoding, role, creates, used } = (await queries.get<Facts>(sql))!;
  if (encoding !== "UTF8") {
    const move = used ? ". Then move the store there: pg_dump OLD_URL | psql NEW_URL" : "";
    const fix = `Make one with: CREATE DATABASE taskflow ENCODING 'UTF8' TEMPLATE template0${move}`;
    throw new TaskflowError("invalid", `The database's encoding is ${encoding}, and Taskflow needs UTF-8. ${fix}`);
  }
  if (used || creates) return used;
  const fix = `Have an administrator run CREATE SCHEMA AUTHORIZATION "${role}", or name a schema of that role's in its search_path.`;
  throw new TaskflowError("invalid", `The role "${role}" has no schema in which it may create tables. ${fix}`);
}

/** Brings the store to this release's format, all or nothing. Several processes may call it at once. */
export async function migrate(db: Database, home?: string): Promise<void> {
  if ((await storedVersion(db, db.dialect)) === STORE_VERSION) return;
  await db.transaction(async (tx) => {
    let version = await storedVersion(tx, db.dialect);
    const isNew = version === 0;
    for (const migration of MIGRATIONS.slice(version)) {
      if (typeof migration === "function") await tx.script(migration(db.dialect));
      else if (!isNew) await migration.change(tx, home);
      await tx.run("INSERT INTO migrations (version) VALUES (?)", [++version]);
    }
  });
}
