/** The real store's SQL on SQLite in memory, behind a connection that is slow and that fails. */
import { encode } from "@taskflow/sdk/codec";
import type { Database, SqlValue } from "@taskflow/runtime/store/database";
import { openDatabase } from "@taskflow/runtime/store/open";
import type { Process } from "./world.js";

/** A result, and an asset, that the store refuses. */
export const POISON = encode("poison");
export const POISONED_ASSET = "poison";

/** Each change of state is also put in `changes`, for the invariants. */
const TRIGGERS = ["INSERT", "UPDATE"]
  .map((event) => {
    const old = event === "UPDATE" ? "OLD.state" : "''";
    const changed = event === "UPDATE" ? "NEW.state <> OLD.state OR NEW.attempt <> OLD.attempt" : "true";
    return `
    CREATE TRIGGER refuse_${event} BEFORE ${event} ON instances WHEN NEW.value = '${POISON}'
      BEGIN SELECT RAISE(ABORT, 'poisoned value'); END;
    CREATE TRIGGER instance_${event} AFTER ${event} ON instances WHEN ${changed} BEGIN
      INSERT INTO changes VALUES (NEW.run_id, NEW.task_id, NEW.map_key, NEW.attempt, ${old}, NEW.state, NEW.error, NEW.reason);
    END;
    CREATE TRIGGER run_${event} AFTER ${event} ON runs WHEN NEW.state <> ${old} BEGIN
      INSERT INTO changes VALUES (NEW.run_id, NULL, NULL, NULL, ${old}, NEW.state, NEW.error, NULL);
    END;`;
  })
  .join("");

export interface Change {
  run_id: string;
  task_id: string | null;
  map_key: string;
  attempt: number;
  old: string;
  state: string;
  error: string | null;
  reason: string | null;
}

let opened: Promise<{ db: Database; emptying: string }> | undefined;

/** One database serves every seed, since preparing its statements would take longer than a seed does. */
export async function emptyStore() {
  const { db, emptying } = await (opened ??= open());
  await db.transaction((tx) => tx.script(emptying));
  return db;
}

async function open() {
  const db = await openDatabase(":memory:");
  await db.transaction((tx) =>
    tx.script(`
      CREATE TABLE changes (run_id, task_id, map_key, attempt, old, state, error, reason);
      CREATE TRIGGER refuse_asset BEFORE INSERT ON asset_events WHEN NEW.uri = '${POISONED_ASSET}'
        BEGIN SELECT RAISE(ABORT, 'poisoned asset'); END;
      ${TRIGGERS}`),
  );
  const tables = await db.all<{ name: string }>("SELECT name FROM sqlite_schema WHERE type = 'table'");
  return { db, emptying: tables.map(({ name }) => `DELETE FROM ${name};`).join("") };
}

export interface Link {
  /** The chance that a call fails before the store hears of it, and that a commit's answer is lost. */
  flakiness: number;
  /** How many commits the store has made. */
  commits: number;
  /** Comes right after each commit. */
  committed(): Promise<void>;
}

const AWAY = "The store is away.";
const NEVER = new Promise<never>(() => {});

/** `onRead` hears of each read as it is sent, and may give a function that hears of its answer. */
export function connect(
  db: Database,
  process: Process,
  link: Link,
  onRead: (params?: readonly SqlValue[]) => (() => void) | undefined,
): Database {
  const { world } = process;
  let ownQuietCommits = 0;
  const travel = async () => {
    await process.sleep(world.chance(0.02) ? world.below(40) : world.below(2));
    if (process.cutOffUntil > world.now || world.chance(link.flakiness)) throw new Error(AWAY);
  };
  const read = async <T>(work: () => Promise<T>, params?: readonly SqlValue[]) => {
    const onAnswer = onRead(params);
    await travel();
    const result = await work();
    // What was read may be out of date by the time that it arrives.
    if (world.chance(0.2)) await travel();
    onAnswer?.();
    return result;
  };
  const transaction: Database["transaction"] = async (work, options) => {
    await travel();
    const committing = db.transaction(async (tx) => {
      const result = await work(tx);
      if (!process.point() || world.chance(link.flakiness)) throw new Error(AWAY);
      return result;
    });
    const result = await committing.catch((error: unknown) => (process.isAlive ? Promise.reject(error) : NEVER));
    link.commits++;
    if (options?.quiet) ownQuietCommits++;
    await link.committed();
    await travel();
    return result;
  };
  return {
    dialect: db.dialect,
    all: (sql, params) => read(() => db.all(sql, params), params),
    get: (sql, params) => read(() => db.get(sql, params), params),
    run: (sql, params) => transaction((tx) => tx.run(sql, params)),
    upsert: (table, rows) => transaction((tx) => tx.upsert(table, rows)),
    transaction,
    foreignVersion: () => link.commits - ownQuietCommits,
    close: async () => {},
  };
}
