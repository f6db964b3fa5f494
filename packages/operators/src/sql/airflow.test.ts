/** Compares `sql` with the Python drivers that Airflow uses, on real databases. */
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import fc from "fast-check";
import { expect, it, onTestFinished } from "vitest";
import { describeWith, startMariadb, startPostgres } from "../../../../test/support/servers.js";
import { enterTask } from "../../../../test/support/task-scope.js";
import { awkwardText } from "../../../../test/support/texts.js";
import { template } from "../template/template.js";
import { sql } from "./sql.js";

/** In a query that is not a template, each § is a value. A template has them as the list `v`. */
type Case = [text: string, values: unknown[], isTemplate: boolean];

function tagged(value: unknown) {
  if (value instanceof Date) return ["date", value.toISOString()];
  if (value instanceof Uint8Array) return ["bytes", Buffer.from(value).toString("hex")];
  if (typeof value === "bigint" || Number.isSafeInteger(value)) return ["int", String(value)];
  return typeof value === "number" ? ["float", String(value)] : ["same", value];
}

/** Each query must give the same rows, or fail, as in Python. */
async function expectSame(url: string, cases: Case[]) {
  enterTask({ connections: { db: url } });
  const input = JSON.stringify([
    url,
    cases.map(([text, values, isTemplate]) => [text, values.map(tagged), isTemplate]),
  ]);
  const oracle = fileURLToPath(new URL("fixtures/oracle.py", import.meta.url));
  const expected = JSON.parse(execFileSync("/usr/bin/python3", [oracle], { input, encoding: "utf8" })) as unknown[];
  const differences = [];
  for (const [index, [text, values, isTemplate]] of cases.entries()) {
    const strings = Object.assign(text.split("§"), { raw: text.split("§") });
    const query = isTemplate ? sql("db")(template(text, { v: values })) : sql("db")(strings, ...values);
    const got = await query.then(
      (rows) => rows.map((row) => Object.values(row)),
      () => null,
    );
    if (JSON.stringify(got) !== JSON.stringify(expected[index]))
      differences.push({ text, values, got, want: expected[index] });
  }
  expect(differences).toEqual([]);
  expect(expected.filter(Boolean).length).toBeGreaterThan(cases.length * 0.7);
}

const integer = fc.oneof(
  fc.integer({ min: -12, max: 12 }),
  fc.maxSafeInteger(),
  fc.bigInt(-(2n ** 63n) + 1n, 2n ** 63n - 1n),
);
const float = fc.oneof(
  fc.integer({ min: -999, max: 999 }).map((n) => n / 8),
  fc.double({ noNaN: true, noDefaultInfinity: true }),
);
const number = fc.oneof(
  integer,
  float.filter((n) => !Number.isInteger(n) || Math.abs(n) > 1e21),
);
const date = fc.date({ min: new Date("1900-01-01"), max: new Date("2100-01-01"), noInvalidDate: true });
const scalar = fc.oneof(number, awkwardText, fc.boolean(), fc.constant(null), date, fc.uint8Array());
const small = fc.integer({ min: -40, max: 40 });
const printedNumber = fc.oneof(
  small,
  small.map(String),
  small.map((n) => n / 4),
  small.map((n) => (n / 4).toFixed(2)),
);
const word = fc.stringMatching(/^[a-z %_é]{0,6}$/);

type Shape = [expression: string, values: fc.Arbitrary<unknown>];

const SHAPES: Shape[] = [
  ["§", scalar],
  ["coalesce(NULL, §)", scalar],
  ["§ > §", number],
  ["§ < §", awkwardText],
  ["§ / §", number],
  ["7-§ * §", number],
  ["(SELECT max(a) FROM (SELECT § AS a UNION ALL SELECT §) s)", number],
  ["CASE WHEN § THEN 1 ELSE 2.5 END", fc.boolean()],
  ["{{ v[0] }} > {{ v[1] }}", printedNumber],
  ["{{ v[0] }} / {{ v[1] }}", printedNumber],
  ["7 / {{ v[0] | float }}", printedNumber],
  ["{{ v[0] }} IN ({{ v | join(', ') }}, 3)", printedNumber],
  ["{{ v[0] }} AND {{ v[1] | lower }}", fc.boolean()],
  ["'a{{ v[0] }}' LIKE '%{{ v[1] }}%'", word],
  ["'{{ v[0] }}' > '{{ v[1] }}'", printedNumber],
];

/** Cases that show each expression's type and text, as `show` writes that in SQL. */
function casesOf(shapes: Shape[], show: string): Case[] {
  return shapes.flatMap(([expression, value]) => {
    const isTemplate = expression.includes("{{");
    const count = isTemplate ? 2 : expression.split("§").length - 1;
    const samples = fc.sample(fc.array(value, { minLength: count, maxLength: count }), { seed: 16, numRuns: 20 });
    return samples.map((values): Case => [`SELECT ${show} FROM (SELECT ${expression} AS x) q`, values, isTemplate]);
  });
}

describeWith(["postgres", "psycopg2", "jinja2"], "sql beside psycopg2", () => {
  it("gives each value the same type and meaning", async () => {
    const server = await startPostgres();
    onTestFinished(() => server.close());
    const list = fc.oneof(fc.array(small, { minLength: 1 }), fc.array(awkwardText, { minLength: 1 }));
    const grain = fc.constantFrom("day", "month", "year");
    const own: Shape[] = [
      ["§", list],
      ["§", fc.constantFrom(NaN, Infinity, -Infinity)],
      ["cardinality(§)", list],
      ["2 = ANY(§)", fc.array(small)],
      ["concat('a', §)", scalar],
      ["jsonb_build_object('a', §)", scalar],
      ["greatest(§, §)", number],
      ["DATE '2024-03-31' - §", small],
      ["§ - INTERVAL '1 day'", date],
      ["DATE '2000-01-01' < §", date],
      ["DATE '2024-03-31' - {{ v[0] }}", printedNumber],
      ["DATE '2024-03-31' - INTERVAL '{{ v[0] }}' DAY", small],
      ["ARRAY{{ v }}", small],
      [
        "(SELECT date_trunc('{{ v[0] }}', d) FROM (SELECT DATE '2024-03-31' d) s GROUP BY date_trunc('{{ v[0] }}', d))",
        grain,
      ],
    ];
    await expectSame(server.url, casesOf([...SHAPES, ...own], "pg_typeof(x)::text AS type, x::text AS text"));
  });
});

describeWith(["mariadb", "mysqlclient", "jinja2"], "sql beside mysqlclient", () => {
  it("gives each value the same meaning", async () => {
    const server = await startMariadb();
    onTestFinished(() => server.close());
    await expectSame(server.url, casesOf(SHAPES, "hex(CAST(x AS BINARY)) AS text"));
  });
});

describeWith("jinja2", "sql beside Python's sqlite3", () => {
  it("gives each value the same type and meaning", async () => {
    const own: Shape[] = [
      ["§", fc.constantFrom(NaN, "a\0b", 1e-17)],
      ["§ > 1e308", fc.constantFrom(Infinity, -Infinity)],
      ["datetime('2000-01-01') < §", date],
    ];
    // Versions of SQLite print a float differently, so it is compared as a number.
    const show =
      "typeof(x) AS type, CASE typeof(x) WHEN 'real' THEN max(min(x, 1e308), -1e308) WHEN 'blob' THEN hex(x) ELSE x || '' END AS value";
    await expectSame("sqlite::memory:", casesOf([...SHAPES, ...own], show));
  });

  it("has the same settings", async () => {
    const scripts = [
      `CREATE TABLE p (id INTEGER PRIMARY KEY); CREATE TABLE c (p REFERENCES p ON DELETE CASCADE); INSERT INTO p VALUES (1);
        INSERT INTO c VALUES (1); INSERT OR REPLACE INTO p VALUES (1); SELECT count(*) FROM c`,
      'SELECT "text" AS a',
      `CREATE TABLE k (r REAL, s TEXT, i INT); INSERT INTO k VALUES (1.5, '1', 2);
        SELECT r, s, i FROM k UNION ALL SELECT '02', 3, '04' UNION ALL SELECT 2, 0.5, '1.0'`,
      "SELECT * FROM pragma_foreign_keys, pragma_recursive_triggers, pragma_trusted_schema, pragma_legacy_alter_table",
      "WITH a(n) AS (VALUES (2), (1), (3)) SELECT n, 'a' || char(0) || n FROM a ORDER BY n DESC -- last",
    ];
    await expectSame(
      "sqlite::memory:",
      scripts.map((script) => [script, [], false]),
    );
  });
});
