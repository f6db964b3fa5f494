import { expect, test } from "vitest";
import { assetName, maskCredentials } from "./asset-names.js";

test.each([
  ["postgres://etl:hush@db:5432/shop", "postgres://db:5432/shop"],
  ["postgres://etl@db/shop", "postgres://db/shop"],
  ["postgres://me@corp:hu@sh@[::1]/shop", "postgres://[::1]/shop"],
  ["redis://:hush@cache", "redis://cache"],
  ["s3://AKIA:hu/sh@lake/a@b", "s3://lake/a@b"],
  ["https://hush@example.com/a", "https://example.com/a"],
  ["jdbc:mysql://etl:hush@db/shop", "jdbc:mysql://db/shop"],
  ["jdbc:postgresql://db/shop?password=hush&ssl=true&api_key=hush", "jdbc:postgresql://db/shop?ssl=true"],
  ["sqlserver://db;Password={hu;sh};database=shop", "sqlserver://db;database=shop"],
  ["https://example.com/a?sig=hush#b", "https://example.com/a#b"],
])("%s is named %s", (uri, name) => {
  expect([assetName(uri), assetName(name)]).toEqual([name, name]);
  expect(maskCredentials(`outlets: ["${uri}"]`)).toMatch(/^outlets: \["(?!.*hu.?sh).*\*\*\*.*"\]$/);
});

test.each([
  "abfss://raw@account.dfs.core.windows.net/orders",
  "s3://lake/me@example.com",
  "https://example.com:8443/@scope/name?token=ETH&",
  "http://[::1]/a@b",
  "file:///home/a:b@c",
  "orders:eu@daily",
])("%s stays as it is", (uri) => {
  expect([assetName(uri), maskCredentials(`"${uri}"`)]).toEqual([uri, `"${uri}"`]);
});
