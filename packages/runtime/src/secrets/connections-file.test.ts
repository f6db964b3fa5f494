import { parseConnection } from "@taskflow/sdk/connection";
import { expect, it } from "vitest";
import { formatConnectionsFile, parseConnectionsFile } from "./connections-file.js";

const NONE = { login: null, password: null, host: null, port: null, schema: null, extra: null, description: null };
const AIRFLOW = {
  warehouse: {
    ...NONE,
    conn_type: "postgres",
    host: "db",
    port: 5432,
    login: "etl@corp",
    password: "p#/?@:%ß",
    schema: "sales",
    extra: '{"sslmode":"require"}',
    description: "Main",
  },
  api: {
    ...NONE,
    conn_type: "http",
    host: "https://api.example.com/v1",
    password: "no",
    extra: '{"Accept":"text/csv"}',
  },
  cloud: { ...NONE, conn_type: "google_cloud_platform", extra: '{"retries":5,"id":9007199254740993}' },
  keys: { ...NONE, conn_type: "aws", login: "AKIA", password: "a/b+c" },
  file: { ...NONE, conn_type: "sqlite", host: "/srv/my shop.db" },
  six: { ...NONE, conn_type: "redis", host: "::1", port: 6379 },
};
const urlsOf = async (text: string) =>
  Object.fromEntries([...(await parseConnectionsFile(text))].map(([id, { url }]) => [id, url]));

it("reads Airflow's fields, and writes them back as they were", async () => {
  const read = await parseConnectionsFile(JSON.stringify(AIRFLOW, null, "\t"));
  const parts = (id: string) => parseConnection(id, read.get(id)!.url);
  expect(parts("warehouse")).toMatchObject({
    login: "etl@corp",
    password: "p#/?@:%ß",
    port: 5432,
    database: "sales",
    extra: { sslmode: "require" },
  });
  expect(parts("api")).toMatchObject({
    host: "https://api.example.com/v1",
    extra: { __extra__: '{"Accept":"text/csv"}' },
  });
  expect([parts("cloud").type, parts("file").url]).toEqual(["google-cloud-platform", "sqlite:///srv/my shop.db"]);
  const listed = [...read].map(([id, connection]) => ({ id, ...connection }));
  expect(JSON.parse(await formatConnectionsFile(listed, "json"))).toEqual(AIRFLOW);
  expect(await formatConnectionsFile(listed, "yaml")).toContain('password: "no"');
});

it.each(["json", "yaml", "env"] as const)(
  "keeps every URL through a %s file, also with a BOM and CRLF",
  async (format) => {
    const urls = {
      a: "https://api.example.com/v1/items?key=1",
      b: "https://api.example.com?key=1",
      c: "postgres://etl:pw@one:5432,two:5433/sales",
      d: "sqlite:data/shop.db?mode=ro",
      e: "sqlite::memory:",
      f: "mysql://root:007@db/x",
    };
    const text = await formatConnectionsFile(
      Object.entries(urls).map(([id, url]) => ({ id, url })),
      format,
    );
    expect(await urlsOf(`\uFEFF\r\n${text.replaceAll("\n", "\r\n")}`)).toEqual(urls);
  },
);

it("reads env files with comments, quotes, JSON and Airflow's prefix", async () => {
  const text = `# ours\nexport AIRFLOW_CONN_MY_DB='postgres://db/a'\n\nother={"conn_type": "mysql", "host": "db", "extra": {"ssl": true}}`;
  expect(await urlsOf(text)).toEqual({ my_db: "postgres://db/a", other: "mysql://db?ssl=true" });
});

it.each([
  ['{"a": {"conn_type": "x", "pasword": "hunter2"}}', 'Did you mean "password"'],
  ['{"a": {"password": "hunter2"}}', "needs a conn_type"],
  ['{"a": {"conn_type": "x", "extra": "hunter2"}}', "no JSON object"],
  ['{"a": {"password": "hunter2"', "line 1 of the file is not valid"],
  ["a:\n  conn_type: x\n  password: 007", "Put it in quotes"],
  ["a=x://h\nhunter2", "line 2 of the file is not ID=URL"],
  ["a=x://h\na=x://hunter2", '"a" twice'],
  ['["hunter2"]', "under its id"],
])("refuses %s without quoting it", async (text, message) => {
  await expect(parseConnectionsFile(text)).rejects.toThrow(message);
  await expect(parseConnectionsFile(text)).rejects.not.toThrow("hunter2");
});
