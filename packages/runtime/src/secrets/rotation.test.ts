import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import type { Sealed } from "@taskflow/sdk/sealed";
import { expect, it, onTestFinished, vi } from "vitest";
import type { Database } from "../store/database.js";
import { openDatabase } from "../store/open.js";
import { paramsKeyOf } from "./key.js";
import { open } from "./params.js";
import { createSecrets } from "./secrets.js";

async function filledStore() {
  const home = mkdtempSync(path.join(tmpdir(), "taskflow-test-"));
  const db = await openDatabase(path.join(home, "taskflow.db"));
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    await db.close();
    rmSync(home, { recursive: true });
  });
  const running = createSecrets(db, home);
  await running.setVariable("region", { text: "eu", json: false });
  await running.setConnection("db", "postgres://etl:pw@db/sales");
  const sealed = (await running.sealParams("hunter2", { type: "string", secret: true })) as Sealed;
  /** What a process that has been running, and one that starts now, can open. */
  const expectWhole = async () => {
    for (const secrets of [running, createSecrets(db, home)]) {
      expect((await secrets.getVariable("region"))?.text).toBe("eu");
      expect(await secrets.getConnection("db")).toBe("postgres://etl:pw@db/sales");
      expect(open(sealed, paramsKeyOf(await secrets.paramsKeyText()))).toBe("hunter2");
    }
  };
  return { home, db, running, expectWhole, keyText: () => readFileSync(path.join(home, "secret.key"), "utf8") };
}

it.each([
  ["before its rows are committed", 1],
  ["before the key's file is replaced", 2],
])("loses nothing in a crash %s", async (_, crashAt) => {
  const { home, db, running, expectWhole, keyText } = await filledStore();
  const old = keyText();
  let transactions = 0;
  const transaction = db.transaction.bind(db);
  const crashing: Database["transaction"] = (work) =>
    transaction(async (tx) => {
      if (++transactions < crashAt) return work(tx);
      if (crashAt === 1) await work(tx);
      throw new Error("crash");
    });
  const spy = vi.spyOn(db, "transaction").mockImplementation(crashing);
  await expect(createSecrets(db, home).rotateKey()).rejects.toThrow("crash");
  spy.mockRestore();
  await running.setVariable("later", { text: "too", json: false });
  await expectWhole();

  expect(await createSecrets(db, home).rotateKey()).toEqual({ count: 3, source: path.join(home, "secret.key") });
  await expectWhole();
  expect(readdirSync(home).filter((name) => name.startsWith("secret"))).toEqual(["secret.key"]);
  vi.stubEnv("TASKFLOW_SECRET_KEY", old);
  await expect(createSecrets(db, home).getVariable("later")).rejects.toThrow("another key");
});

it("goes on masking outside secrets, and keeps each once", async () => {
  const { home, db, running } = await filledStore();
  for (const _ of ["before", "after"]) {
    await running.keepSecrets(["from-a-vault"]);
    await running.rotateKey();
  }
  const known = await createSecrets(db, home).knownSecrets();
  expect(known.filter((text) => text === "from-a-vault")).toHaveLength(1);
});

it("refuses an empty store, which is most likely the wrong one", async () => {
  const { running, keyText } = await filledStore();
  await running.deleteVariable("region");
  await running.deleteConnection("db");
  const old = keyText();
  await expect(running.rotateKey()).rejects.toThrow("no key was changed");
  expect(keyText()).toBe(old);
});

it("survives rotations that run at once", async () => {
  const { home, db, expectWhole } = await filledStore();
  await Promise.all([1, 2, 3].map(() => createSecrets(db, home).rotateKey()));
  await expectWhole();
});

it("takes the next key from the environment if the present one is there", async () => {
  const { running, expectWhole, keyText } = await filledStore();
  vi.stubEnv("TASKFLOW_SECRET_KEY", keyText());
  await expect(running.rotateKey()).rejects.toThrow("Set TASKFLOW_NEW_SECRET_KEY");
  vi.stubEnv("TASKFLOW_NEW_SECRET_KEY", "the next key of the tests");
  for (const _ of ["once", "again"])
    expect(await running.rotateKey()).toEqual({ count: 2, source: "TASKFLOW_NEW_SECRET_KEY" });
  await expectWhole();
  vi.stubEnv("TASKFLOW_SECRET_KEY", "the next key of the tests");
  vi.stubEnv("TASKFLOW_NEW_SECRET_KEY", "");
  await expectWhole();
});
