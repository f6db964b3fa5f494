import { afterAll, beforeAll, expect, it } from "vitest";
import { describeWith, startMariadb } from "../../../../../test/support/servers.js";
import { enterTask } from "../../../../../test/support/task-scope.js";
import { sql } from "../sql.js";
import { db, keepsDigits, SHARED, sharedBehaviour } from "../../../../../test/support/sql-behaviour.js";

describeWith("mariadb", "sql on MySQL", () => {
  let server: Awaited<ReturnType<typeof startMariadb>>;
  beforeAll(async () => void (server = await startMariadb(["--default-time-zone=+09:00"])));
  afterAll(() => server.close());

  const start = sharedBehaviour(
    () => server.createDatabase(),
    [
      ...SHARED,
      ['"it\'s \\"§"', "it's \"§"],
      ["'\\'\\t§\\\\'", "'\t§\\"],
      ["# it's §\n§"],
      ["concat(1--1, §)", "2§"],
      ["IF(1--§ IS NULL, '', §)"],
    ],
    { isMysql: true },
  );

  keepsDigits(start, ["DATETIME(6)", "TIMESTAMP(6)"], "JSON");

  it("refuses a script in which a statement would commit the others", async () => {
    await start();
    for (const first of ["TRUNCATE t", "DELETE FROM t; CREATE TABLE u (a INT)", "/*!40000 DROP TABLE t */"])
      await expect(db(`${first}; INSERT INTO missing VALUES (1)`)).rejects.toThrow("half done");
    await expect(db.transaction((tx) => tx`TRUNCATE t`)).rejects.toThrow("call of its own");
    expect(await db`CREATE TEMPORARY TABLE u AS SELECT * FROM t; SELECT * FROM u`).toHaveLength(3);
    await expect(db`SELECT * FROM u`).rejects.toMatchObject({ code: "ER_NO_SUCH_TABLE" });
    await db`SET autocommit = 0; DELETE FROM t`;
    expect(await db`SELECT * FROM t`).toEqual([]);
  });

  it("runs a procedure's body as one statement", async () => {
    await start();
    await db`CREATE PROCEDURE p(n INT) BEGIN
      IF n > 1 THEN SELECT IF(n, 'many', '') AS a; END IF; CASE n WHEN 2 THEN DO 0; END CASE; END`;
    expect(await db`DO 0; CALL p(${2})`).toEqual([{ a: "many" }]);
  });

  it("keeps values as data under NO_BACKSLASH_ESCAPES", async () => {
    await start();
    const mode = sql.raw("SET sql_mode = 'NO_BACKSLASH_ESCAPES'");
    expect(await db`${mode}; SELECT ${"\\'\0"} AS a`).toEqual([{ a: "\\'\0" }]);
    await expect(db`${mode}; SELECT 'a\\'b', ${"c"}`).rejects.toThrow("backslash");
  });

  it("never goes on outside a transaction that a deadlock has ended", async () => {
    await start();
    const locked: number[] = [];
    const cross = (first: number, second: number) =>
      db.transaction(async (tx) => {
        locked.push(await tx.run`UPDATE t SET name = 'x' WHERE id = ${first}`);
        await expect.poll(() => locked).toHaveLength(2);
        await tx`UPDATE t SET name = 'x' WHERE id = ${second}`.catch(() => {});
        await tx`INSERT INTO t (id) VALUES (${10 + first})`;
      });
    const ends = await Promise.allSettled([cross(1, 2), cross(2, 1)]);
    expect(ends.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
    expect(await db`SELECT * FROM t`).toHaveLength(4);
  });

  it("cancels the running statement when the task is stopped", async () => {
    const task = await start();
    const sleeping = db`SELECT sleep(600)`;
    await expect
      .poll(() => db`SELECT 1 FROM information_schema.processlist WHERE state = 'User sleep'`)
      .toHaveLength(1);
    task.abort.abort(new Error("cancelled"));
    await expect(sleeping).rejects.toThrow("cancelled");
  });

  it("never goes without TLS that was asked for", async () => {
    enterTask({ connections: { db: `${server.url}?ssl_mode=required`, odd: `${server.url}?sslmode=require` } });
    await expect(db`SELECT 1`).rejects.toThrow("secure connection");
    await expect(sql("odd")`SELECT 1`).rejects.toThrow("ssl_mode");
  });
});
