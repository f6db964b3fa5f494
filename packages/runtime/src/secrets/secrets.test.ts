import { existsSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import path from "node:path";
import fc from "fast-check";
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { temporaryFolder } from "../../../../test/support/project.js";
import { describeWith, startPostgres } from "../../../../test/support/servers.js";
import { openDatabase } from "../store/open.js";
import { storedKey } from "./key.js";
import { createSecrets } from "./secrets.js";

const text = (value: string) => ({ text: value, json: false });
afterEach(() => void vi.unstubAllEnvs());

function behaviour(location: () => Promise<string>) {
  const open = async () => {
    const db = await openDatabase(await location());
    onTestFinished(() => db.close());
    const home = path.join(temporaryFolder(), "home");
    return { db, home, keyFile: path.join(home, "secret.key"), secrets: createSecrets(db, home) };
  };

  it("encrypts under a private key, which the first write makes", async () => {
    const { db, home, keyFile, secrets } = await open();
    expect(await secrets.getVariable("region")).toBeUndefined();
    expect(await secrets.listConnections()).toEqual([]);
    expect(existsSync(home)).toBe(false);
    await secrets.setVariable("region", text("plain-région"));
    await secrets.setConnection("db", "postgres://etl:hunter22@db/sales");
    expect(statSync(keyFile).mode & 0o777).toBe(0o600);
    const rows = await db.all<{ sealed: Uint8Array }>("SELECT sealed FROM secrets");
    expect(Buffer.concat(rows.map(({ sealed }) => sealed)).toString()).not.toMatch(/plain|hunter22/);
    expect(await createSecrets(db, home).getVariable("region")).toEqual(text("plain-région"));
  });

  it("neither reads nor writes under a missing or wrong key", async () => {
    const { db, home, keyFile, secrets } = await open();
    await secrets.setVariable("a", text("1"));
    const key = readFileSync(keyFile, "utf8");
    rmSync(keyFile);
    await expect(createSecrets(db, home).getVariable("a")).rejects.toThrow("key that is missing");
    await expect(createSecrets(db, home).setVariable("b", text("2"))).rejects.toThrow("key that is missing");
    expect(existsSync(keyFile)).toBe(false);
    vi.stubEnv("TASKFLOW_SECRET_KEY", "another key that is long enough");
    await expect(createSecrets(db, home).importVariables('{"a": 2}')).rejects.toThrow("another key");
    vi.stubEnv("TASKFLOW_SECRET_KEY", key);
    expect(await createSecrets(db, home).exportVariables()).toBe('{\n  "a": "1"\n}\n');
  });

  it("notices a value that was moved to another row", async () => {
    const { db, secrets } = await open();
    await secrets.setVariable("api_token", text("abc"));
    await db.run("UPDATE secrets SET name = 'shown'");
    await expect(secrets.listVariables()).rejects.toThrow("damaged");
    expect(await secrets.deleteVariable("shown")).toBe(true);
  });

  it("lists no secret, and lets the environment win", async () => {
    const { secrets } = await open();
    await secrets.importVariables('{"db": {"password": "hunter22"}, "my-key": "a", "token": "hunter22"}');
    await secrets.setConnection("api", "https://example.com/?api_key=hunter22");
    vi.stubEnv("TASKFLOW_VAR_MY_KEY", "b");
    expect((await secrets.listVariables()).map(({ value, overridden }) => [value, overridden])).toEqual([
      ["***", false],
      ["a", true],
      ["***", false],
    ]);
    expect(await secrets.listConnections()).toMatchObject([{ id: "api", url: "https://example.com/?api_key=***" }]);
    expect(await secrets.getVariable("my-key")).toEqual(text("b"));
  });

  return open;
}

describe("secrets in SQLite", () => {
  const open = behaviour(async () => ":memory:");

  it("keeps the first key when two are made at once", () => {
    const home = temporaryFolder();
    expect(storedKey(home).create().id).toBe(storedKey(home).create().id);
    expect(readdirSync(home)).toEqual(["secret.key"]);
  });

  it("lists connections with no host or with several", async () => {
    const { secrets } = await open();
    await secrets.setConnection("a", "aws://AKIA:hunter22@/?region_name=eu-west-1");
    await secrets.setConnection("b", "mongodb://etl:hunter22@one:1,two:2/db");
    expect(await secrets.listConnections()).toMatchObject([
      { type: "aws", url: "aws://AKIA:***@/?region_name=eu-west-1" },
      { type: "mongodb", url: "mongodb://etl:***@one:1,two:2/db" },
    ]);
  });

  it("masks a Variable as declared, and a URL's password always", async () => {
    const { secrets } = await open();
    await secrets.importVariables(`{
      "a": {"value": "first-one", "secret": true}, "b": "has first-one", "next_token": {"value": "page-2", "secret": false},
      "url": {"value": "postgres://etl:hunter22@db/x", "secret": false}, "url2": {"value": "a://b:c@d", "secret": false}}`);
    await secrets.setVariable("next_token", text("page-3"));
    await secrets.importVariables('{"a": "first-one"}');
    expect((await secrets.listVariables()).map(({ value, secret, masked }) => [value, secret, masked])).toEqual([
      ["***", true, true],
      ["has ***", false, true],
      ["page-3", false, false],
      ["postgres://etl:***@db/x", false, true],
      ["***", false, true],
    ]);
    await expect(secrets.editVariable("a", { secret: false })).rejects.toThrow("enter its value again");
    await expect(secrets.editVariable("a", { value: text("***"), secret: false })).rejects.toThrow("again");

    await secrets.editVariable("a", { value: text("***") });
    await secrets.importVariables('{"a": "***", "url": "postgres://etl:***@db/x"}');
    await expect(secrets.editVariable("url", { value: text("postgres://etl:***@db/y") })).rejects.toThrow(
      "in place of",
    );
    expect((await secrets.getVariable("a"))?.text).toBe("first-one");
    expect((await secrets.getVariable("url"))?.text).toBe("postgres://etl:hunter22@db/x");
  });

  it("never stores *** in place of a connection's secret", async () => {
    const { secrets } = await open();
    await expect(secrets.setConnection("db", "postgres://etl:***@db/a")).rejects.toThrow("Enter the secret");
    await secrets.setConnection("db", "postgres://etl:p%40ss@db/a?x=one&y=two");
    await secrets.setConnection("db", "postgres://etl:%2A%2A%2A@db:5433/b?y=***&sslmode=require");
    await expect(secrets.setConnection("db", "postgres://etl:***@other/b")).rejects.toThrow("same scheme and host");
    await expect(secrets.setConnection("db", "postgres://etl:***@db/b?z=***")).rejects.toThrow("Enter the secret");
    expect(await secrets.getConnection("db")).toBe("postgres://etl:p%40ss@db:5433/b?y=two&sslmode=require");
  });

  it("imports what Airflow exports, to the digit", async () => {
    const { secrets } = await open();
    await secrets.importVariables(`{
      "account": 12345678901234567890, "code": "007", "fill": NaN, "__proto__": null, "threshold": {"value": 1, "unit": "a, b: }"},
      "noted": {"description": "why", "value": 0}}`);
    expect(
      (await secrets.listVariables()).map(({ key, value, json, description }) => [key, value, json, description]),
    ).toEqual([
      ["__proto__", "null", false, null],
      ["account", "12345678901234567890", false, null],
      ["code", "007", false, null],
      ["fill", "NaN", false, null],
      ["noted", "0", false, "why"],
      ["threshold", '{"value":1,"unit":"a, b: }"}', true, null],
    ]);
  });

  it.each(['{"a": 1,', '["a"]', "", '{"a": 1, "": 2}', '{"a": 1, "b\\u0000": 2}'])(
    "imports nothing from %j",
    async (file) => {
      const { secrets } = await open();
      await expect(secrets.importVariables(file)).rejects.toMatchObject({ kind: "invalid" });
      expect(await secrets.listVariables()).toEqual([]);
    },
  );

  it("imports any value that it exported", async () => {
    const { secrets } = await open();
    const values = fc.oneof(fc.jsonValue(), fc.record({ value: fc.jsonValue(), description: fc.string() }));
    const roundTrip = fc.asyncProperty(values, fc.constantFrom(true, false, undefined), async (value, secret) => {
      const stored = typeof value === "string" ? text(value) : { text: JSON.stringify(value), json: true };
      await secrets.setVariable("v", { ...stored, secret });
      const file = await secrets.exportVariables();
      await secrets.deleteVariable("v");
      await secrets.importVariables(file);
      expect(await secrets.getVariable("v")).toEqual({ ...stored, secret });
      await secrets.deleteVariable("v");
    });
    await fc.assert(roundTrip, { seed: 5, numRuns: 200 });
  });
});

describeWith("postgres", "secrets in PostgreSQL", () => {
  let server: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => void (server = await startPostgres()));
  afterAll(() => server.close());
  behaviour(() => server.createDatabase());
});
