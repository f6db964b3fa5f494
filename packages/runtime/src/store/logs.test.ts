import { expect, onTestFinished, test } from "vitest";
import { describeWith, startPostgres } from "../../../../test/support/servers.js";
import { openDatabase } from "./open.js";
import { DatabaseLogStore } from "./logs.js";
import { readLog } from "../logs/read.js";

const logOf = (index: number) => ({ runId: "r", taskId: "t", mapIndex: [index], attempt: 1 });
const piece = (index: number, text: string) => ({ id: logOf(index), bytes: Buffer.from(text) });

describeWith("postgres", "logs in PostgreSQL", () => {
  test("appends many pieces in order, to new logs, begun ones and long ones", async () => {
    const server = await startPostgres();
    onTestFinished(() => server.close());
    const db = await openDatabase(await server.createDatabase());
    onTestFinished(() => db.close());
    const logs = new DatabaseLogStore(db);
    const expected = Array.from({ length: 150 }, (_, index) => `é${index}`);
    expected[7] = "x".repeat(1_500_000);

    await logs.append(logOf(3), Buffer.from("before "));
    await logs.appendAll([...expected.map((text, index) => piece(index, text)), piece(5, " after")]);
    [expected[3], expected[5]] = ["before é3", "é5 after"];
    const stored = await Promise.all(expected.map((_, index) => readLog(logs, logOf(index), 0, 1 << 22)));
    expect(stored.map(({ text }) => text)).toEqual(expected);
  });
});
