/** The tests that `sql` must pass on several databases. The test file of each database calls them. */
import { existsSync } from "node:fs";
import path from "node:path";
import { decode, encode } from "@taskflow/sdk/codec";
import fc from "fast-check";
import { expect, it } from "vitest";
import { z } from "zod";
import { temporaryFolder } from "./project.js";
import { enterTask } from "./task-scope.js";
import { awkwardText } from "./texts.js";
import { template } from "../../packages/operators/src/template/template.js";
import { sql, type Queries } from "../../packages/operators/src/sql/sql.js";

/** Each expression gives the value, written §, or else the second item. */
type Context = [expression: string, expected?: string];

export const SHARED: Context[] = [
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
export const STANDARD: Context[] = [...SHARED, ["'\\§'", "\\§"], ["CAST(§ AS TEXT)"], ["'a;'||§", "a;§"]];
export const DOLLARS_AND_ESCAPES: Context[] = [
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

export const db = sql("db");
export const fill = (text: string, value: unknown) => template(text.replaceAll("§", "{{ value }}"), { value });

export function sharedBehaviour(newDatabase: () => Promise<string>, contexts: Context[], { isMysql = false } = {}) {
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
      "DELETE FROM t WHERE § > (SELECT max(name) FROM t)",
      "DELETE FROM t WHERE § >= date('2024-03-31')",
      "DELETE FROM t WHERE § % 2 = 0",
      "DELETE FROM t WHERE § = FALSE",
      "SELECT 1 FROM t JOIN t u ON § = u.name",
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

  it("refuses a template's text where Airflow would read it as SQL", async () => {
    await start();
    for (const text of ["'a'", "DATE '2024-03-31'", "current_date - 1", "NOW()", "(SELECT 'a')"])
      await expect(db(fill("DELETE FROM t WHERE name <> §", text)), text).rejects.toThrow("where Airflow reads SQL");
    await expect(db(fill("DELETE FROM t WHERE name NOT IN ('§')", "a', 'b"))).rejects.toThrow("reads several");
    expect(await ids(db(fill("SELECT id FROM t WHERE id IN § ORDER BY id", "(1, 3)")))).toEqual([1, 3]);
    expect(await db(fill("SELECT '§' AS x", "'a'"))).toEqual([{ x: "'a'" }]);
    for (const code of [`"'%s'" % value`, `"'" ~ value ~ "'"`, 'other | default("now()")'])
      await expect(db(fill(`UPDATE t SET name = {{ ${code} }}`, "a")), code).rejects.toThrow("where Airflow reads SQL");
  });

  it("stores and finds a template's data that looks like SQL", async () => {
    await start();
    for (const [index, text] of ["'Heroes'", "sum(A1:A3)", "(select one)", "rock', 'roll"].entries()) {
      await db(fill(`INSERT INTO t (id, name) VALUES (${10 + index}, §)`, text));
      expect(await db.run(fill("UPDATE t SET id = id + 10, name = § WHERE name = §", text))).toBe(1);
      expect(await ids(db(fill("SELECT id FROM t WHERE name IN ('§', 'none')", text)))).toEqual([20 + index]);
    }
    expect(await db(fill("SELECT id FROM t WHERE id = 0 AND name > §", "Date(s) of birth"))).toEqual([]);
  });

  it("does not double the quotes that a template has doubled for Airflow", async () => {
    await start();
    const query = `{% set safe = value.replace("'", "''") %}
      SELECT '{{ safe | upper }}' AS a, '{{ [value] | map("replace", "'", "''") | join("', '") }}' AS b, '{{ value }}' AS c`;
    expect(await db(fill(query, "o'b''"))).toEqual([{ a: "O'B''", b: "o'b''", c: "o'b''" }]);
  });

  it("takes an object's own text, and refuses one that JSON would lose", async () => {
    await start();
    const decimal = { digits: [15], toJSON: () => "1.5" };
    expect(await db`SELECT ${decimal} AS a, ${new Float32Array([0.5])} AS b`).toEqual([{ a: "1.5", b: "[0.5]" }]);
    expect(await db(fill("SELECT '§' AS a", decimal))).toEqual([{ a: "1.5" }]);
    for (const value of [new Error("x"), { a: NaN }, { a: Promise.resolve() }, { a: Buffer.from("a") }])
      await expect(db`SELECT ${value}`).rejects.toThrow(/^A value/);
    await expect(db(fill("SELECT '§'", /a/))).rejects.toThrow("RegExp");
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
export function keepsDigits(start: Start, timeTypes: string[], json: string) {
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
export function keepsToItsFile(type: string) {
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
