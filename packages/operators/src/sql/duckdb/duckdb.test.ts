import { execFile } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import { describe, expect, it } from "vitest";
import { temporaryFolder } from "../../../../../test/support/project.js";
import { enterTask } from "../../../../../test/support/task-scope.js";
import {
  db,
  DOLLARS_AND_ESCAPES,
  keepsDigits,
  keepsToItsFile,
  sharedBehaviour,
  STANDARD,
} from "../../../../../test/support/sql-behaviour.js";

describe("sql on DuckDB", () => {
  let file: string;
  const start = sharedBehaviour(
    async () => `duckdb://${(file = path.join(temporaryFolder(), "données é/a b.duckdb"))}`,
    [...STANDARD, ...DOLLARS_AND_ESCAPES],
  );

  keepsDigits(start, ["TIMESTAMP", "TIMESTAMPTZ"], "JSON");
  keepsToItsFile("duckdb");

  it("reads and writes files, lists and structs", async () => {
    await start();
    const parquet = path.join(temporaryFolder(), "it's.parquet");
    expect(await db.run`COPY (SELECT ${[1, 2]} AS list, {'n': 2::BIGINT} AS struct) TO ${parquet}`).toBe(1);
    expect(await db`SELECT * FROM '${parquet}'`).toEqual([{ list: [1, 2], struct: { n: 2 } }]);
    expect(await db`SELECT 'infinity'::DATE AS a, '-infinity'::DATE AS b`).toEqual([{ a: "infinity", b: "-infinity" }]);
  });

  it("does not report a commit that became a rollback", async () => {
    await start();
    await expect(db.transaction((tx) => tx`SELECT error('no')`.catch(() => {}))).rejects.toThrow("rolled back");
  });

  it("waits for another process that has the file open", async () => {
    await start();
    const hold = `require("@duckdb/node-api").DuckDBInstance.create(process.argv[1])
      .then((held) => { console.log("open"); setTimeout(() => held.closeSync(), 200); })`;
    await once(execFile(process.execPath, ["-e", hold, file]).stdout!, "data");
    expect(await db.run`DELETE FROM t`).toBe(3);
  });

  it("interrupts the running statement when the task is stopped", async () => {
    const task = enterTask({ connections: { db: "duckdb::memory:" } });
    await db`CREATE TABLE sizes AS SELECT 1e12::BIGINT AS n`;
    const counting = db`SELECT sum(hash(i)) FROM sizes, range(1e12::BIGINT) r(i)`;
    setTimeout(() => task.abort.abort(new Error("cancelled")), 100);
    await expect(counting).rejects.toThrow("cancelled");
  });
});
