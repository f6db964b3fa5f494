import { expect, test } from "vitest";
import { assetName, maskCredentials, unclearLogin } from "./asset-names.js";
import { dag, task, type Flow } from "./entries/index.js";
import { buildDag } from "./graph/build-dag.js";

test.each([
  ["postgres://etl:hush@db:5432/shop", "postgres://db:5432/shop"],
  ["postgres://etl@db/shop", "postgres://db/shop"],
  ["postgres://me@corp:hu@sh@[::1]/shop", "postgres://[::1]/shop"],
  ["redis://:hush@cache", "redis://cache"],
  ["s3://AKIA:hu/sh@lake/a", "s3://lake/a"],
  ["postgres://etl:hu?sh@db/shop", "postgres://db/shop"],
  ["postgres://etl:hu#sh@db/shop", "postgres://db/shop"],
  ["https://etl:hush@example.com/a@b", "https://example.com/a@b"],
  ["https://etl:hush@host:8080/@scope/name", "https://host:8080/@scope/name"],
  ["sqlserver://db:1433;password=hu@sh", "sqlserver://db:1433"],
  ["https://hush@example.com/a", "https://example.com/a"],
  ["jdbc:mysql://etl:hush@db/shop", "jdbc:mysql://db/shop"],
  ["jdbc:postgresql://db/shop?password=hush&ssl=true&api_key=hush", "jdbc:postgresql://db/shop?ssl=true"],
  ["sqlserver://db;Password={hu;sh};database=shop", "sqlserver://db;database=shop"],
  ["https://example.com/a?sig=hush#b", "https://example.com/a#b"],
])("%s is named %s", (uri, name) => {
  expect([assetName(uri), assetName(name)]).toEqual([name, name]);
  expect(unclearLogin(uri, "here")).toBeUndefined();
  expect(maskCredentials(`outlets: ["${uri}"]`)).toMatch(/^outlets: \["(?!.*hu.?sh).*\*\*\*.*"\]$/);
});

test.each([
  "abfss://raw@account.dfs.core.windows.net/orders",
  "s3://lake/me@example.com",
  "https://example.com:8443/@scope/name?token=ETH&",
  "http://[::1]/a@b",
  "http://[::1]:7777/a@b",
  "https://host:8080/@scope/pkg",
  "https://host:4873/@scope/pkg",
  "https://host:8080/pkg@1.0?by=a@b",
  "hdfs://namenode:8020/users/a@b",
  "imaps://mail.example.com:993/me@example.com",
  "sqlserver://db:1433;user=me@corp",
  "postgres://db:5432/shop?user=me@corp",
  "jdbc:hive2://hive.example.com:10000/shop;principal=hive/_HOST@CORP",
  "snowflake://acme.snowflakecomputing.com:443/shop/@stage",
  "https://host:8443/users/@me",
  "https://host:8443/pkg@1.2/index.js",
  "docker://registry:5000/app@sha256:12ab",
  "file://C:/users/a@b",
  "file:///home/a:b@c",
  "orders:eu@daily",
])("%s stays as it is", (uri) => {
  expect([assetName(uri), maskCredentials(`"${uri}"`)]).toEqual([uri, `"${uri}"`]);
});

function problemsOf(uri: string, outlets: unknown = [uri]): string[] {
  @dag({ id: "d", schedule: { assets: [uri] } })
  class Named {
    @task({ inlets: [uri], outlets: outlets as string[] }) write() {}
    flow(this: Flow<Named>) {
      this.write();
    }
  }
  return buildDag(Named).problems.map(({ message, fix }) => `${message} ${fix}`);
}

test.each([
  "app:12/hush",
  "app:1234?hush",
  "app:12#hush",
  "app:/hush",
  ":12/hush",
  "app:12;a=hush",
  "app:1234/hush/",
  "john.doe:2024/hush",
  "me@example.com:12/hush",
  "me@corp:hu/sh",
  "app:p@hu/sh",
  "app:p/x@hush",
  "app:5432/hush",
  "app:8080?hush",
  "app:5432#hush",
  "app:5432;a=hush",
  "john.li:2024/hush",
  "app:p@x.io/hush",
])("the login %s is refused, and shown nowhere", (login) => {
  const uri = `postgres://${login}@db/table`;
  expect([assetName(uri), maskCredentials(`"${uri}"`)]).toEqual(["postgres://db/table", '"postgres://***@db/table"']);
  expect(problemsOf(uri)).toEqual(Array(3).fill(expect.stringMatching(/^(?!.*hu.?sh).*Leave the login out/)));
});

test.each([
  "jdbc:mysql://app:8080/hush@db/table",
  "kafka://app:9092/hush@broker/topic",
  "timescale://app:5432/hush@db/table",
  "https://app:8080/hush@host:8443/a",
])("%s is refused, and shown nowhere", (uri) => {
  expect(unclearLogin(uri, "here")).toBeDefined();
  expect(assetName(uri) + maskCredentials(`"${uri}"`)).not.toContain("hush");
});

test("an error about an option does not repeat a URI's password", () => {
  expect(problemsOf("rows", "postgres://app:hush@db")).toEqual([expect.stringContaining('not "postgres://***@db"')]);
});
