import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { describeOnBothDatabases } from "../../../../test/support/databases.js";
import { temporaryFolder } from "../../../../test/support/project.js";
import type { Table } from "./database.js";
import { STORE_VERSION } from "./migrations.js";
import { openDatabase } from "./open.js";

const FILES: Table<{ hash: string; path: string; content: Uint8Array }> = {
  name: "build_files",
  key: ["hash", "path"],
  columns: ["hash", "path", "content"],
};

async function open(location: string) {
  const db = await openDatabase(location);
  onTestFinished(() => db.close());
  return db;
}

describeOnBothDatabases("the database", (newStore) => {
  const newLocation = async () => (await newStore()).TASKFLOW_DATABASE_URL ?? path.join(temporaryFolder(), "é a.db");

  it("inserts and replaces rows in bulk, with text and bytes unchanged", async () => {
    const db = await open(await newLocation());
    const name = `it's "?" $1 \\ 数据 😀`;
    const rows = Array.from({ length: 2500 }, (_, n) => ({
      hash: "h",
      path: `${name}${n}`,
      content: Uint8Array.of(0, 255, n % 256),
    }));
    await db.upsert(FILES, rows);
    await db.upsert(FILES, [{ hash: "h", path: `${name}7`, content: Uint8Array.of(1) }]);

    expect(await db.get("SELECT count(*) AS count FROM build_files WHERE hash <> '?'")).toEqual({ count: 2500 });
    const read = async (n: number) => [
      ...(await db.get<{ content: Uint8Array }>("SELECT content FROM build_files WHERE path = ?", [name + n]))!.content,
    ];
    expect([await read(7), await read(2499)]).toEqual([[1], [0, 255, 195]]);
  });

  it("stores each row's own values, whichever columns its neighbours share", async () => {
    const db = await open(await newLocation());
    const table: Table<Record<string, string | number | null>> = {
      name: "pools",
      key: ["name"],
      columns: ["description", "name", "slots", "declared"],
    };
    for (const stretch of [1, 7, 64, 100]) {
      const rows = Array.from({ length: 203 }, (_, n) => ({
        name: `p${1000 + n}`,
        slots: Math.floor(n / stretch),
        description: n % stretch === 3 ? null : "same",
        declared: n === 64 + stretch ? "one" : null,
      }));
      await db.upsert(table, rows);
      expect(
        await db.all("SELECT name, slots, description, declared FROM pools WHERE name > 'p' ORDER BY name"),
      ).toEqual(rows);
    }
  });

  it("removes rows in bulk, by their whole key", async () => {
    const db = await open(await newLocation());
    const rows = Array.from({ length: 30_000 }, (_, n) => ({
      hash: `h${n % 2}`,
      path: `${n >> 1}`,
      content: Uint8Array.of(1),
    }));
    await db.upsert(FILES, rows);
    await db.transaction((tx) => tx.remove(FILES, rows.slice(1)));
    expect(await db.all("SELECT hash, path FROM build_files")).toEqual([{ hash: "h0", path: "0" }]);
  });

  it("rolls back all of a transaction that throws", async () => {
    const db = await open(await newLocation());
    const failing = db.transaction(async (tx) => {
      await tx.run("INSERT INTO pools (name, slots) VALUES ('kept out', 1)");
      await tx.run("INSERT INTO pools (name, slots) VALUES ('impossible', -1)");
    });
    await expect(failing).rejects.toThrow("pool_size");
    expect(await db.all("SELECT name FROM pools")).toEqual([{ name: "default_pool" }]);
  });

  it("fails the commit with the error of a statement that was only sent", async () => {
    const db = await open(await newLocation());
    const failing = db.transaction(async (tx) => {
      tx.send("UPDATE pools SET slots = ?", [7]);
      tx.send("UPDATE pools SET slots = ?", [-1]);
      tx.send("UPDATE pools SET slots = ?", [8]);
    });
    await expect(failing).rejects.toThrow("pool_size");
    expect(await db.get("SELECT slots FROM pools")).toEqual({ slots: 128 });
  });

  it("runs transactions one at a time", async () => {
    const db = await open(await newLocation());
    const grow = () =>
      db.transaction(async (tx) => {
        const { slots } = (await tx.get<{ slots: number }>("SELECT slots FROM pools"))!;
        await tx.run("UPDATE pools SET slots = ?", [slots + 1]);
      });
    await Promise.all(Array.from({ length: 30 }, grow));
    expect(await db.get("SELECT slots FROM pools")).toEqual({ slots: 158 });
  });

  it("shows that another connection has committed", async () => {
    const location = await newLocation();
    const [db, other] = [await open(location), await open(location)];
    const before = db.foreignVersion();
    await other.run("UPDATE pools SET slots = 1");
    expect(db.foreignVersion()).not.toBe(before);
  });

  it("refuses a store of a newer format", async () => {
    const location = await newLocation();
    const db = await open(location);
    await db.run("INSERT INTO migrations (version) VALUES (?)", [STORE_VERSION + 1]);
    await expect(openDatabase(location)).rejects.toThrow(
      `has format ${STORE_VERSION + 1}, and this Taskflow reads up to format ${STORE_VERSION}`,
    );
  });
});

it("leaves a file that is no database untouched", async () => {
  const file = path.join(temporaryFolder(), "taskflow.db");
  const text = "These are somebody's notes. ".repeat(100);
  writeFileSync(file, text);
  await expect(openDatabase(file)).rejects.toThrow(/Cannot open the store at .*not a database/);
  expect(readFileSync(file, "utf8")).toBe(text);
});
