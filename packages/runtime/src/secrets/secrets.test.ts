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

  it("imports what Airflow exports, to the digit", async () => {
    const { secrets } = await open();
    await secrets.importVariables(`{
      "account": 12345678901234567890, "code": "007", "fill": NaN, "__proto__": null, "threshold": {"value": 1, "unit": "a, b: }"},
      "noted": {"description": "why", "value": 0}}`);
    expect(
      (await secrets.listVariables()).map(({ key, value, json, description }) => [key, value, json, description]),
    ).toEqual([
      ["__proto__", "null", true, null],
      ["account", "12345678901234567890", true, null],
      ["code", "007", false, null],
      ["fill", "NaN", false, null],
      ["noted", "0", true, "why"],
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
    const roundTrip = fc.asyncProperty(values, async (value) => {
      const stored = typeof value === "string" ? text(value) : { text: JSON.stringify(value), json: true };
      await secrets.setVariable("v", stored);
      await secrets.importVariables(await secrets.exportVariables());
      expect(await secrets.getVariable("v")).toEqual(stored);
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
