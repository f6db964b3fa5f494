import { decode, encode } from "@taskflow/sdk/codec";
import { afterAll, beforeAll, expect, it } from "vitest";
import { describeWith, freePort, startPostgres } from "../../../../../test/support/servers.js";
import { enterTask } from "../../../../../test/support/task-scope.js";
import { template } from "../../template/template.js";
import { sql } from "../sql.js";
import {
  db,
  DOLLARS_AND_ESCAPES,
  fill,
  keepsDigits,
  sharedBehaviour,
  STANDARD,
} from "../../../../../test/support/sql-behaviour.js";

describeWith("postgres", "sql on PostgreSQL", () => {
  let server: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => void (server = await startPostgres()));
  afterAll(() => server.close());

  const start = sharedBehaviour(() => server.createDatabase(), [...STANDARD, ...DOLLARS_AND_ESCAPES, ["text'§'"]]);

  it("binds typed literals and arrays, and reads times as UTC", async () => {
    await start({ params: { days: 2 } });
    const query = `SELECT DATE '{{ ds }}' AS day, timestamp '{{ ds }} 01:00' - INTERVAL '{{ params.days }} days' AS at,
      now() > '{{ data_interval_start }}' AS past, '{"a":1}'::jsonb ? 'a' AS has`;
    expect(await db(template(query))).toEqual([
      { day: "2024-03-31", at: new Date("2024-03-29T01:00Z"), past: true, has: true },
    ]);
    expect(await db`SELECT ${[1, 2]}::bigint[] AS list, 1 = ANY(${[1]}) AS found`).toEqual([
      { list: [1, 2], found: true },
    ]);
    await expect(db`DO $$ BEGIN PERFORM ${1}; END $$`).rejects.toThrow("body of code");
    for (const value of ["é", sql.raw("chr(233)")])
      await expect(db`SET client_encoding = 'LATIN1'; SELECT ${value}`).rejects.toThrow("client_encoding LATIN1");
  });

  keepsDigits(start, ["timestamp", "timestamptz"], "jsonb");

  it("sends a timestamp back as it came, whatever the server's zone and DateStyle", async () => {
    await start();
    const [{ name }] = (await db`SELECT current_database() AS name`) as [{ name: string }];
    await db`ALTER DATABASE ${sql.ident(name)} SET timezone = 'Asia/Tokyo';
      ALTER DATABASE ${sql.ident(name)} SET datestyle = 'SQL, DMY'`;
    const times = sql.raw(`timestamp '02/01/2026 10:00' AS a, timestamptz '0044-03-15 10:00:00.000001Z BC' AS b`);
    const [row] = await db`SELECT ${times}`;
    expect(row!.a).toEqual(new Date("2026-01-02T10:00Z"));
    const { a, b } = decode(encode(row)) as { a: Date; b: Date };
    expect(await db`SELECT 1 FROM (SELECT ${times}) s WHERE a = ${a} AND b = ${b}`).toHaveLength(1);
    const script = db`SET LOCAL datestyle = German; CREATE TEMP TABLE s AS SELECT ${a}::text AS text;
      SELECT *, ${a} AS a FROM s`;
    expect(await script).toEqual([{ text: "02.01.2026 10:00:00", a }]);
  });

  it("writes a list as the type that its place needs", async () => {
    await start();
    const row = {
      tags: [],
      docs: [{ a: 1 }, 2],
      ids: [crypto.randomUUID()],
      sums: ["12345678901234567890.12", null],
      names: ['a"\\,', "NULL"],
    };
    await db`CREATE TABLE l (tags jsonb, docs jsonb, ids uuid[], sums numeric[], names text[])`;
    expect(await db`INSERT INTO l VALUES ${[Object.values(row), Object.values(row)]} RETURNING *`).toEqual([row, row]);
    expect(
      await db`UPDATE l SET tags = ${[]}, ids = ${[]} WHERE ids[1] = ANY(${row.ids}) RETURNING tags, ids`,
    ).toContainEqual({ tags: [], ids: [] });
    const view = db`CREATE VIEW v AS SELECT ${[]}::jsonb AS a, CAST(${["b"]} AS json) AS b; SELECT * FROM v`;
    expect(await view).toEqual([{ a: [], b: ["b"] }]);
    const untold = db.transaction(
      (tx) => tx`SELECT unnest(${["a"]}) AS a, ${["b"]} @> ${["b"]} AS b, ${["c"]}[1] AS c`,
    );
    expect(await untold).toEqual([{ a: "a", b: true, c: "c" }]);
  });

  it("keeps a script atomic beside CONCURRENTLY", async () => {
    await start();
    await db`CREATE MATERIALIZED VIEW mv AS SELECT * FROM t; CREATE UNIQUE INDEX ON mv (id)`;
    await expect(db`DELETE FROM t; SELECT 1 / 0; REFRESH MATERIALIZED VIEW CONCURRENTLY mv`).rejects.toThrow("zero");
    for (const last of ["CREATE INDEX CONCURRENTLY ON t (name)", "VACUUM t", "REINDEX (VERBOSE) TABLE CONCURRENTLY t"])
      await expect(db(`DELETE FROM t; ${last}`)).rejects.toThrow("half done");
    await db`SET lock_timeout = '5s'; CREATE INDEX CONCURRENTLY ON t (name)`;
    expect(await db(fill("VACUUM t; ANALYZE t; SELECT * FROM {{ value | ident }}", "public.t"))).toHaveLength(3);
  });

  it("keeps values as data when backslashes escape", async () => {
    await start();
    const off = sql.raw("SET standard_conforming_strings = off");
    expect(await db`${off}; SELECT ${"\\' OR 1"} AS a`).toEqual([{ a: "\\' OR 1" }]);
    await expect(db`${off}; SELECT 'a\\', ${"b"}`).rejects.toThrow("backslash");
    await expect(db`SELECT '${"\\"}'\n'\\', ${"b"}`).rejects.toThrow("backslash");
    await expect(db`COPY t FROM PROGRAM ${"true"}`).rejects.toThrow("body of code");
  });

  it("does not report a commit that the server turned into a rollback", async () => {
    await start();
    await expect(db.transaction((tx) => tx`SELECT 1 / 0`.catch(() => {}))).rejects.toThrow("rolled back");
  });

  it("reads the extras that Airflow exports as JSON", async () => {
    const url = await server.createDatabase();
    const withExtras = (extras: object) =>
      `${url}?${new URLSearchParams({ __extra__: JSON.stringify(extras) }).toString()}`;
    enterTask({ connections: { db: withExtras({ options: "-c search_path=sales", iam: false }) } });
    expect(await db`SHOW search_path`).toEqual([{ search_path: "sales" }]);
    enterTask({ connections: { db: withExtras({ sslmode: "verify-full" }) } });
    await expect(db`SELECT 1`).rejects.toThrow(/SSL|certificate/);
  });

  it("leaves no setting behind for the next query", async () => {
    await start();
    await db`SET search_path = nowhere`;
    expect(await db`SELECT * FROM t`).toHaveLength(3);
  });

  it("cancels the running statement when the task is stopped", async () => {
    const task = await start();
    const sleeping = db`SELECT pg_sleep(600)`;
    await expect.poll(() => db`SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'`).toHaveLength(1);
    task.abort.abort(new Error("cancelled"));
    await expect(sleeping).rejects.toThrow("cancelled");
  });

  it("names a server that it cannot reach, without its password", async () => {
    enterTask({ connections: { db: `postgresql://etl:hunter22@127.0.0.1:${await freePort()}/sales` } });
    await expect(db`SELECT 1`).rejects.toThrow(/^The query on "db" failed: connect ECONNREFUSED [\d.:]+\n/);
  });
});
