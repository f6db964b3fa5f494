import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import path from "node:path";
import { decode, encode } from "@taskflow/sdk/codec";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { temporaryFolder } from "../../../../test/support/project.js";
import { describeWith, freePort, startMariadb, startPostgres } from "../../../../test/support/servers.js";
import { enterTask } from "../../../../test/support/task-scope.js";
import { awkwardText } from "../../../../test/support/texts.js";
import { template } from "../template/template.js";
import { sql, type Queries } from "./sql.js";

/** Each expression gives the value, written §, or else the second item. */
type Context = [expression: string, expected?: string];

const SHARED: Context[] = [
  ["§"],
  ["'§'"],
  ["'%§%'", "%§%"],
  ["'it''s §''§ -- ?'", "it's §'§ -- ?"],
  ["concat('a;', §)", "a;§"],
  ["/* it's § */ § -- \"§\n"],
  ['(SELECT § AS "it\'s ""?")'],
  ["CASE WHEN § IN (§, 'b') THEN '§' END"],
];

/** Where a backslash is plain text, and `||` joins. */
const STANDARD: Context[] = [...SHARED, ["'\\§'", "\\§"], ["CAST(§ AS TEXT)"], ["'a;'||§", "a;§"]];
const DOLLARS_AND_ESCAPES: Context[] = [
  ["§::text"],
  ["'§'::text"],
  ["E'\\'\\t§\\\\'", "'\t§\\"],
  ["E'\\'' || §", "'§"],
  ["$$it's §$$", "it's §"],
  ["$a$$$§$a$", "$$§"],
  ["$$'$$ || §", "'§"],
  ["/* /* ' */ § */ §"],
  ["(ARRAY[§])[1]"],
  ["(SELECT § AS a$$b)"],
];

const db = sql("db");
const fill = (text: string, value: unknown) => template(text.replaceAll("§", "{{ value }}"), { value });

function sharedBehaviour(newDatabase: () => Promise<string>, contexts: Context[], { isMysql = false } = {}) {
  const start = async (given: Parameters<typeof enterTask>[0] = {}) => {
    const task = enterTask({ ...given, connections: { db: await newDatabase() } });
    await db`CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT)`;
    await db`INSERT INTO t VALUES ${[
      [1, "a"],
      [2, "b"],
      [3, null],
    ]}`;
    return task;
  };
  const ids = async (rows: Promise<Record<string, unknown>[]>) => (await rows).map(({ id }) => id);

  it("gives any text back from every quoting context", async () => {
    await start();
    const query = `SELECT ${contexts.map(([expression], index) => `${expression} AS c${index}`).join(", ")}`;
    const notNumbers = awkwardText.filter((text) => !/^-?\d$/.test(text));
    const roundTrip = (tx: Queries) =>
      fc.asyncProperty(notNumbers, async (value) => {
        const [row] = await tx(fill(query, value));
        expect(Object.values(row!)).toEqual(contexts.map(([, expected = "§"]) => expected.split("§").join(value)));
      });
    await db.transaction((tx) =>
      fc.assert(roundTrip(tx), { seed: 5, numRuns: 100, examples: [[""], ["\u00a0\u3000"], ["007"]] }),
    );
  });

  it("refuses a template's text where Airflow would read it as a column", async () => {
    await start();
    for (const query of [
      "SELECT id, § FROM t",
      "SELECT DISTINCT §, (SELECT 1) FROM t",
      "SELECT § AS x FROM t",
      "SELECT id, § x FROM t",
      "SELECT coalesce(upper(§), '') FROM t",
      "SELECT (SELECT 1 FROM t), CASE WHEN id = 1 THEN § END FROM t",
      "SELECT id FROM t ORDER BY lower(§)",
      "DELETE FROM t WHERE id > 0 AND lower(substr(§, 1, 1)) = 'n'",
      "DELETE FROM t RETURNING §",
      "SELECT max(§) FROM t",
      "SELECT count(DISTINCT §) FROM t",
      "DELETE FROM t WHERE § >= 'b'",
      "DELETE FROM t WHERE id > 0 AND (§ NOT IN ('a'))",
      "DELETE FROM t WHERE § IS NOT NULL",
    ]) {
      await expect(db(fill(query, "name")), query).rejects.toThrow("where Airflow reads a column");
    }
    const named = "SELECT {{ columns | ident }} FROM t WHERE {{ v }} = name AND '{{ v }}' = 'a'";
    expect(await db(template(named, { columns: ["id", "name"], v: "a" }))).toEqual([{ id: 1, name: "a" }]);
    const compared = "SELECT CASE WHEN name = § THEN 'yes' END AS x FROM t WHERE name = lower(§)";
    expect(await db(fill(compared, "a"))).toEqual([{ x: "yes" }]);
    expect(await db.run(fill("INSERT INTO t (name, id) SELECT §, 4", "d"))).toBe(1);
    expect(await db.run(fill("INSERT INTO t SELECT id + 4, § FROM t", "2024-03-31"))).toBe(4);
  });

  it("quotes any name", async () => {
    await start();
    const fitsMysql = (name: string) => /^[!-~é中][ -~é中]*$/.test(name);
    const names = awkwardText.filter(
      (name) => name !== "" && Buffer.byteLength(name) < 60 && (!isMysql || fitsMysql(name)),
    );
    const roundTrip = (tx: Queries) =>
      fc.asyncProperty(names, async (name) => {
        const id = sql.ident(name);
        const [row] = await tx`SELECT 1 AS ${id}, 2 AS a_${id}, 3 AS "B""${id}"`;
        expect(row).toEqual({ [name]: 1, [`a_${name}`]: 2, [`B"${name}`]: 3 });
      });
    await db.transaction((tx) => fc.assert(roundTrip(tx), { seed: 5, numRuns: 100 }));
  });

  it("binds lists of any length", async () => {
    await start();
    const many = Array.from({ length: 70_000 }, (_, index) => index + 2);
    expect(await ids(db`SELECT id FROM t WHERE id IN (${[1, 3]}) ORDER BY id`)).toEqual([1, 3]);
    expect(await ids(db`SELECT id FROM t WHERE name not in ${new Set(["a"])}`)).toEqual([2]);
    expect(await ids(db`SELECT id FROM t WHERE id IN (1, ${[2, 9]}) ORDER BY id`)).toEqual([1, 2]);
    expect(await ids(db`SELECT id FROM t WHERE id IN (${[]})`)).toEqual([]);
    expect(await ids(db`SELECT id FROM t WHERE id NOT IN ${[]} ORDER BY id`)).toEqual([1, 2, 3]);
    expect(await ids(db`SELECT id FROM t WHERE id NOT IN (${many})`)).toEqual([1]);
    expect(
      await ids(
        db`SELECT id FROM t WHERE (id, name) IN ${[
          [1, "a"],
          [2, "c"],
        ]}`,
      ),
    ).toEqual([1]);
    expect(await db.run`INSERT INTO t (id) VALUES ${many.slice(2, 1002)}`).toBe(1000);
  });

  it("composes names, fragments and raw SQL", async () => {
    await start();
    const columns = ["id", "name"].map((name) => sql.ident(name));
    expect(await db.run`INSERT INTO ${sql.ident("t")} (${columns}) VALUES (${[4, 7]})`).toBe(1);
    const filter = sql.fragment`id > ${2}`;
    expect(await db`SELECT ${sql.ident("t", "name")} FROM t WHERE ${filter} ORDER BY id ${sql.raw("DESC")}`).toEqual([
      { name: "7" },
      { name: null },
    ]);
    expect(await db.run`${sql.raw(isMysql ? "" : "WITH a AS (SELECT 1)")} DELETE FROM t WHERE ${filter}`).toBe(2);
    expect(await db.run`DELETE FROM t; WITH a AS (SELECT 1) SELECT * FROM a`).toBe(0);
  });

  it("runs templates as Airflow users write them", async () => {
    const task = await start({
      params: { user_id: 2, names: ["a", "b'"] },
      xcoms: { "foo/table_name": "t" },
      variables: { ids: "2, 3", names: "'b','it''s'", ten: "10", nine: "9" },
    });
    const from = "SELECT id FROM {{ task_instance.xcom_pull(task_ids='foo', key='table_name') | ident }}";
    const where = (condition: string) => ids(db(template(`${from} WHERE ${condition}`)));
    expect(await where("id = '{{ params.user_id }}'")).toEqual([2]);
    expect(task.rendered.at(-1)).toMatch(/FROM ["`]t["`] WHERE id = \S+\n-- values: "2"/);
    expect(await where(`name IN ('{{ params.names | join("', '") }}')`)).toEqual([1]);
    expect(await where("name IN ({{ params.names | join(',') }})")).toEqual([1]);
    expect(await where("id IN ({{ var.value.ids }}) AND name IN ({{ var.value.names }})")).toEqual([2]);
    expect(await where("{{ var.value.ten }} > {{ var.value.nine }} AND id = 1")).toEqual([1]);
    expect(await where("id = 1 AND 7 / {{ params.user_id | float }} = 3.5")).toEqual([1]);
    expect(await where("name BETWEEN {{ params.names[0] }} AND {{ params.names[0] }}")).toEqual([1]);
    expect(await where("name IN ({% for n in params.names %}'{{ n }}'{{ ',' if not loop.last }}{% endfor %})")).toEqual(
      [1],
    );
  });

  const refused: [text: string, fix: string | RegExp][] = [
    ["SELECT * FROM §", "ident"],
    ["SELECT * FROM events_§", "ident"],
    ["SELECT t.§ FROM t", "ident"],
    [isMysql ? "SELECT `§` FROM t" : 'SELECT "§" FROM t', "ident"],
    ["SELECT * FROM t WHERE id > 0 AND §", "raw"],
    ["SELECT * FROM t ORDER BY id §", /raw|function|type/i],
    ["SELECT * FROM t ORDER BY § DESC", "ident"],
    ["SELECT * FROM t ORDER BY name DESC, §", "ident"],
    ["PREPARE s FROM '§'", "body of code"],
    ["SELECT X'§'", "without quotes"],
    ["SELECT '§", "never closed"],
    [isMysql ? "SELECT §, ?" : "SELECT §, $1", "placeholder"],
    ["BEGIN; SELECT §", ".transaction("],
  ];

  it("refuses a value where it could only be a name or code", async () => {
    await start();
    for (const [text, fix] of refused) await expect(db(fill(text, "id")), text).rejects.toThrow(fix);
  });

  it("types and checks rows, and keeps large integers exact", async () => {
    await start();
    await expect(db`SELECT ${undefined}`).rejects.toThrow("?? null");
    expect(await db`SELECT count(*) AS n, ${2n ** 62n + 1n} AS big FROM t`).toEqual([{ n: 3, big: 2n ** 62n + 1n }]);
    const named = db.rows(z.object({ name: z.string() }));
    expect((await named`SELECT * FROM t WHERE id = 1`)[0]?.name).toBe("a");
    await expect(named`SELECT * FROM t ORDER BY id`).rejects.toThrow("rows.2.name");
  });

  it("commits a transaction or a script whole, or not at all", async () => {
    await start();
    let kept: Queries | undefined;
    const failing = db.transaction(async (tx) => {
      kept = tx;
      await tx`DELETE FROM t`;
      expect(await db`SELECT * FROM t`).toHaveLength(3);
      throw new Error("changed my mind");
    });
    await expect(failing).rejects.toThrow("changed my mind");
    await expect(kept!`DELETE FROM t`).rejects.toThrow("has ended");
    await expect(db`DELETE FROM t WHERE id = ${1}; INSERT INTO t VALUES (2, 'twice')`).rejects.toThrow(
      /unique|duplicate/i,
    );
    expect(await db`SELECT * FROM t`).toHaveLength(3);
    await Promise.all([4, 5, 6].map((id) => db.transaction((tx) => tx`INSERT INTO t (id) VALUES (${id})`)));
    expect(await ids(db`BEGIN; DELETE FROM t WHERE id < ${5}; SELECT id FROM t ORDER BY id; COMMIT;`)).toEqual([5, 6]);
  });

  it("gives a value the meaning of its type, in views and in GROUP BY too", async () => {
    await start();
    const bytes = new Uint8Array([9, 0, 39, 92, 255]).subarray(1);
    await db`CREATE VIEW v AS SELECT id, ${"it's"} AS note FROM t WHERE ${10} > ${9} AND id-${-1} > ${2.5}`;
    const grouped = db`SELECT concat(note, ${"!"}) AS a, count(*) AS n FROM v GROUP BY concat(note, ${"!"}) ORDER BY ${1}`;
    expect(await grouped).toEqual([{ a: "it's!", n: 2 }]);
    const [row] = await db`SELECT ${bytes} AS bytes, ${1e-17} AS tiny, ${null} AS absent`;
    expect([[...(row!.bytes as Uint8Array)], Number(row!.tiny), row!.absent]).toEqual([[...bytes], 1e-17, null]);
  });

  it("refuses a script that could be left half done, and runs it with autocommit", async () => {
    await start();
    await expect(db`DELETE FROM t; COMMIT; INSERT INTO missing VALUES (1)`).rejects.toThrow("autocommit");
    await expect(db`BEGIN; DELETE FROM t; COMMIT; BEGIN; SELECT 1; COMMIT`).rejects.toThrow("autocommit");
    await expect(db`DELETE FROM t; BEGIN; INSERT INTO missing VALUES (1); COMMIT`).rejects.toThrow("missing");
    await expect(db`BEGIN; DELETE FROM t; COMMIT; SELECT * FROM missing`).rejects.toThrow("missing");
    await expect(db.transaction((tx) => tx`DELETE FROM t; COMMIT`)).rejects.toThrow("inside transaction()");
    const caught = db.transaction((tx) => tx`DELETE FROM t; INSERT INTO missing VALUES (1)`.catch(() => {}));
    await expect(caught).rejects.toThrow("rolled back");
    expect(await db`BEGIN; DELETE FROM t; ROLLBACK; SELECT * FROM t`).toHaveLength(3);
    await expect(sql("db", { autocommit: true })`DELETE FROM t; SELECT * FROM missing`).rejects.toThrow("missing");
    expect(await db`SELECT * FROM t`).toEqual([]);
  });

  it("shows no part of a secret that it sent", async () => {
    const secret = `hunter22'\\${"x".repeat(300)}`;
    const task = await start({ variables: { api_key: secret } });
    const error = await db(template("SELECT 1 FROM FROM t WHERE a = '{{ var.value.api_key }}'")).catch(String);
    expect(JSON.stringify([error, task.rendered])).toMatch(/^(?![^]*(hunter|68756e))[^]*syntax/i);
  });

  return start;
}

type Start = ReturnType<typeof sharedBehaviour>;

/** For the databases that have types for times, decimals and JSON. */
function keepsDigits(start: Start, timeTypes: string[], json: string) {
  it.each(timeTypes)("keeps the microseconds of a %s through XCom and back", async (type) => {
    await start();
    await db`CREATE TABLE events (seen ${sql.raw(type)})`;
    await db`INSERT INTO events VALUES ('2026-01-01 00:00:00.999456'), (${new Date("2025-06-01T12:00:00.5Z")})`;
    const [row] = await db<{ first: Date; last: Date }>`SELECT min(seen) AS first, max(seen) AS last FROM events`;
    expect(row).toStrictEqual({
      first: new Date("2025-06-01T12:00:00.5Z"),
      last: new Date("2026-01-01T00:00:00.999Z"),
    });
    const { last } = row!;
    expect(JSON.stringify(last)).toBe('"2026-01-01T00:00:00.999456Z"');
    const inSet = [...(decode(encode(new Set([last]))) as Set<Date>)][0];
    for (const copy of [last, decode(encode(last)), inSet]) {
      expect(await db`SELECT 1 FROM events WHERE seen = ${copy} AND seen = '${copy}'`).toHaveLength(1);
      expect(await db(fill("SELECT 1 FROM events WHERE seen = § AND seen = '§'", copy))).toHaveLength(1);
    }
  });

  it("keeps the digits of decimals, and of integers in JSON", async () => {
    await start();
    const [amount, doc] = ["12345678901234567890.12", { id: 1234567890123456789n, note: 'a"\\' }];
    await db`CREATE TABLE orders (amount DECIMAL(30, 2), doc ${sql.raw(json)}, day DATE)`;
    await db`INSERT INTO orders VALUES (${[amount, doc, "2024-03-31"]})`;
    expect(await db`SELECT * FROM orders`).toEqual([{ amount, doc, day: "2024-03-31" }]);
  });
}

/** For the databases that live in a file. */
function keepsToItsFile(type: string) {
  it("makes its file only when something is created in it", async () => {
    const folder = path.join(temporaryFolder(), "mistyped");
    enterTask({ connections: { db: `${type}://${folder}/a.db`, reader: `${type}://${folder}/a.db?mode=ro` } });
    expect(await db`SELECT 1 AS n; SELECT 2 AS n`).toEqual([{ n: 2 }]);
    await expect(db`SELECT * FROM t`).rejects.toThrow(`${folder}/a.db does not exist`);
    await expect(db.transaction((tx) => tx`DELETE FROM t`)).rejects.toThrow("does not exist");
    expect(existsSync(folder)).toBe(false);
    await expect(db`SELECT 1; CREATE TABLE t (id INTEGER); SELECT * FROM missing`).rejects.toThrow("missing");
    await db`CREATE TABLE t AS SELECT ${"a\0b"} AS s`;
    expect(await sql("reader")`SELECT s FROM t`).toEqual([{ s: "a\0b" }]);
    await expect(sql("reader")`DELETE FROM t`).rejects.toThrow(/read-?only/);
  });
}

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
