import path from "node:path";
import { describe, expect, it, vi } from "vitest";
import { temporaryFolder } from "../../../../../test/support/project.js";
import { sql } from "../sql.js";
import { db, fill, keepsToItsFile, sharedBehaviour, STANDARD } from "../../../../../test/support/sql-behaviour.js";

describe("sql on SQLite", () => {
  const start = sharedBehaviour(
    async () => `sqlite://${path.join(temporaryFolder(), "données é/a b.db")}`,
    [...STANDARD, ["(SELECT § AS [it's])"], ["(SELECT § AS `it's`)"]],
  );

  keepsToItsFile("sqlite");

  it("keeps a script with a PRAGMA atomic, and lets each PRAGMA take effect", async () => {
    await start();
    for (const last of ["PRAGMA optimize", "PRAGMA foreign_keys = ON", "PRAGMA wal_checkpoint"]) {
      const script = `PRAGMA journal_mode = WAL; PRAGMA user_version = 7; DELETE FROM t; DELETE FROM missing; ${last}`;
      await expect(db(script)).rejects.toThrow("no such table");
    }
    for (const script of ["DELETE FROM t; VACUUM", "DELETE FROM t; PRAGMA foreign_keys = ON; SELECT 1"])
      await expect(db(script)).rejects.toThrow("half done");
    await expect(db`PRAGMA journal_mode = OFF; DELETE FROM t; SELECT 1`).rejects.toThrow("cannot roll back");
    await expect(db.transaction((tx) => tx`PRAGMA foreign_keys = ON`)).rejects.toThrow("call of its own");
    const state = "SELECT count(*) AS n, user_version, journal_mode FROM t, pragma_user_version, pragma_journal_mode";
    expect(await db(`VACUUM; ANALYZE; ${state}`)).toEqual([{ n: 3, user_version: 0, journal_mode: "wal" }]);
    const orphan = "CREATE TABLE c (t REFERENCES t); INSERT INTO c VALUES (9)";
    await expect(db(`\uFEFFPRAGMA foreign_keys = ON;\r\n${orphan}`)).rejects.toThrow("FOREIGN KEY");
    expect(await db.run(orphan)).toBe(1);
  });

  it("never takes a value for a name, nor a name for a value", async () => {
    await start();
    await expect(db`SELECT ${sql.ident("nmae")} FROM t`).rejects.toThrow("no such column");
    for (const text of ["SELECT * FROM '§'", "SELECT * FROM t AS a, §", "DROP TABLE IF EXISTS §"])
      await expect(db(fill(text, "t"))).rejects.toThrow("ident");
    expect(await db`PRAGMA table_info(${"t"})`).toHaveLength(2);
  });

  it("compares a date with SQLite's own", async () => {
    await start();
    const [midnight, noon] = [new Date("2026-01-01T00:00Z"), new Date("2026-01-01T12:00Z")];
    const query = db`SELECT datetime('2026-01-01 12:00') > ${midnight} AS later, datetime(${noon}) = '${noon}' AS same`;
    expect(await query).toEqual([{ later: 1, same: 1 }]);
  });

  it("runs a trigger's body as one statement", async () => {
    await start();
    const rows =
      await db`CREATE TRIGGER named AFTER INSERT ON t BEGIN UPDATE t SET name = CASE 1 WHEN 1 THEN 'x' END; END;
      INSERT INTO t (id) VALUES (4); SELECT name FROM t WHERE id = 4`;
    expect(rows).toEqual([{ name: "x" }]);
  });

  it("never goes on outside a transaction that the database has rolled back", async () => {
    await start();
    const work = db.transaction(async (tx) => {
      await tx`INSERT OR ROLLBACK INTO t (id) VALUES (1)`.catch(() => {});
      await tx`DELETE FROM t`;
    });
    await expect(work).rejects.toThrow("rolled back");
    expect(await db`SELECT * FROM t`).toHaveLength(3);
  });

  it("works outside a task, with a connection from the environment", async () => {
    await expect(sql("scratch")`SELECT 1`).rejects.toThrow("TASKFLOW_CONN_SCRATCH");
    vi.stubEnv("TASKFLOW_CONN_SCRATCH", "sqlite::memory:");
    await sql(
      "scratch",
    )`CREATE TABLE t AS SELECT ${true} AS yes, ${new Date(0)} AS at, ${{ a: 1 }} AS json, ${new Uint8Array([7])} AS bytes`;
    const [row] = await sql("scratch")`SELECT yes, at, json, hex(bytes) AS bytes FROM t`;
    expect(row).toEqual({ yes: 1, at: "1970-01-01 00:00:00", json: '{"a":1}', bytes: "07" });
  });
});
