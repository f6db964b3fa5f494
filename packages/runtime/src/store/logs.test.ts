import { expect, onTestFinished, test } from "vitest";
import { describeWith, startPostgres } from "../../../../test/support/servers.js";
import { openDatabase } from "./open.js";
import { DatabaseLogStore } from "./logs.js";
import { readLog } from "../logs/read.js";

const logOf = (index: number) => ({ runId: "r", taskId: "t", mapIndex: [index], attempt: 1 });
const piece = (index: number, text: string) => ({ id: logOf(index), bytes: Buffer.from(text) });

describeWith("postgres", "logs in PostgreSQL", () => {
  test("appends pieces in order and once, to new, begun and long logs, whether or not answers are lost", async () => {
    const server = await startPostgres();
    onTestFinished(() => server.close());
    const db = await openDatabase(await server.createDatabase());
    onTestFinished(() => db.close());
    for (const logs of [new DatabaseLogStore(db), new DatabaseLogStore(db, (query) => query().then(query))]) {
      await logs.removeRun("r");
      const expected = Array.from({ length: 150 }, (_, index) => `é${index}`);
      expected[7] = "x".repeat(1_500_000);

      for (const _ of [1, 2]) await logs.append(logOf(3), Buffer.from("before "));
      await logs.appendAll([...expected.map((text, index) => piece(index, text)), piece(5, " after")]);
      [expected[3], expected[5]] = ["before before é3", "é5 after"];
      const stored = await Promise.all(expected.map((_, index) => readLog(logs, logOf(index), 0, 1 << 22)));
      expect(stored.map(({ text }) => text)).toEqual(expected);
    }
  });
});
