import path from "node:path";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { temporaryFolder } from "../../../../test/support/project.js";
import { describeWith, freePort, startPostgres } from "../../../../test/support/servers.js";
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
  ["'\\§'", "\\§"],
  ["CAST(§ AS TEXT)"],
  ["'a;' || §", "a;§"],
  ["/* it's § */ § -- \"§\n"],
  ['(SELECT § AS "it\'s ""?")'],
  ["CASE WHEN § IN (§, 'b') THEN '§' END"],
];

const db = sql("db");
const fill = (text: string, value: unknown) => template(text.replaceAll("§", "{{ value }}"), { value });

function sharedBehaviour(newDatabase: () => Promise<string>, contexts: Context[]) {
  const start = async (given: Parameters<typeof enterTask>[0] = {}) => {
    const task = enterTask({ ...given, connections: { db: await newDatabase() } });
    await db`CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO t VALUES ${[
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
    const roundTrip = fc.asyncProperty(awkwardText, async (value) => {
      const [row] = await db(fill(query, value));
      expect(Object.values(row!)).toEqual(contexts.map(([, expected = "§"]) => expected.split("§").join(value)));
    });
    await fc.assert(roundTrip, { seed: 5, numRuns: 200, examples: [[""]] });
  });

  it("quotes any name", async () => {
    await start();
    const names = awkwardText.filter((name) => name !== "" && Buffer.byteLength(name) < 60);
    const roundTrip = fc.asyncProperty(names, async (name) => {
      const id = sql.ident(name);
      const [row] = await db`SELECT 1 AS ${id}, 2 AS a_${id}, 3 AS "B""${id}"`;
      expect(row).toEqual({ [name]: 1, [`a_${name}`]: 2, [`B"${name}`]: 3 });
    });
    await fc.assert(roundTrip, { seed: 5, numRuns: 100 });
  });

  it("binds lists of any length", async () => {
    await start();
    const many = Array.from({ length: 100_000 }, (_, index) => index + 2);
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
    await expect(db`INSERT INTO t (id) VALUES ${many}`).rejects.toThrow("in batches");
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
    expect(await db.run`WITH a AS (SELECT 1) DELETE FROM t WHERE ${filter}`).toBe(2);
    expect(await db.run`DELETE FROM t; WITH a AS (SELECT 1) SELECT * FROM a`).toBe(0);
  });

  it("runs templates as Airflow users write them", async () => {
    const task = await start({ params: { user_id: 2, names: ["a", "b'"] }, xcoms: { "foo/table_name": "t" } });
    const from = "SELECT id FROM {{ task_instance.xcom_pull(task_ids='foo', key='table_name') | ident }}";
    const where = (condition: string) => ids(db(template(`${from} WHERE ${condition}`)));
    expect(await where("id = '{{ params.user_id }}'")).toEqual([2]);
    expect(task.rendered.at(-1)).toMatch(/FROM "t" WHERE id = \S+\n-- values: "2"/);
    expect(await where(`name IN ('{{ params.names | join("', '") }}')`)).toEqual([1]);
    expect(await where("name IN ({{ params.names | join(',') }})")).toEqual([1]);
    expect(await where("name IN ({% for n in params.names %}'{{ n }}'{{ ',' if not loop.last }}{% endfor %})")).toEqual(
      [1],
    );
  });

  it.each([
    ["SELECT * FROM §", "ident"],
    ["SELECT * FROM events_§", "ident"],
    ["SELECT t.§ FROM t", "ident"],
    ['SELECT "§" FROM t', "ident"],
    ["SELECT * FROM t ORDER BY § DESC", "ident"],
    ["SELECT * FROM t ORDER BY name DESC, §", "ident"],
    ["CREATE VIEW v AS SELECT '§' AS a", "no bound value"],
    ["SELECT X'§'", "without quotes"],
    ["SELECT '§", "never closed"],
    ["SELECT §, $1", "placeholder"],
    ["BEGIN; SELECT §", ".transaction("],
  ])("refuses a value in %j", async (text, fix) => {
    await start();
    await expect(db(fill(text, "id"))).rejects.toThrow(fix);
  });

  it("types and checks rows, and keeps large integers exact", async () => {
    await start();
    await expect(db`SELECT ${undefined}`).rejects.toThrow("?? null");
    expect(await db`SELECT count(*) AS n, CAST(${2n ** 62n + 1n} AS BIGINT) AS big FROM t`).toEqual([
      { n: 3, big: 2n ** 62n + 1n },
    ]);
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
    await expect(db`DELETE FROM t WHERE id = ${1}; INSERT INTO t VALUES (2, 'twice')`).rejects.toThrow(/unique/i);
    expect(await db`SELECT * FROM t`).toHaveLength(3);
    await Promise.all([4, 5, 6].map((id) => db.transaction((tx) => tx`INSERT INTO t (id) VALUES (${id})`)));
    expect(await ids(db`BEGIN; DELETE FROM t WHERE id < ${5}; SELECT id FROM t ORDER BY id; COMMIT;`)).toEqual([5, 6]);
  });

  return start;
}

describe("sql on SQLite", () => {
  const start = sharedBehaviour(
    async () => `sqlite://${path.join(temporaryFolder(), "données é/a b.db")}`,
    [...SHARED, ["(SELECT § AS [it's])"], ["(SELECT § AS `it's`)"]],
  );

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
    expect(row).toEqual({ yes: 1, at: "1970-01-01T00:00:00.000Z", json: '{"a":1}', bytes: "07" });
  });
});

describeWith("postgres", "sql on PostgreSQL", () => {
  let server: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => void (server = await startPostgres()));
  afterAll(() => server.close());

  const start = sharedBehaviour(
    () => server.createDatabase(),
    [
      ...SHARED,
      ["§::text"],
      ["'§'::text"],
      ["text '§'"],
      ["E'\\'\\t§\\\\'", "'\t§\\"],
      ["E'\\'' || §", "'§"],
      ["$$it's §$$", "it's §"],
      ["$a$$$§$a$", "$$§"],
      ["$$'$$ || §", "'§"],
      ["/* /* ' */ § */ §"],
      ["(ARRAY[§])[1]"],
      ["(SELECT § AS a$$b)"],
    ],
  );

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

  it("does not report a commit that the server turned into a rollback", async () => {
    await start();
    await expect(db.transaction((tx) => tx`SELECT 1 / 0`.catch(() => {}))).rejects.toThrow("rolled back");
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
