import { expect, onTestFinished, test, vi } from "vitest";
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

    // As the checks of a sensor do, several writers begin with the same bytes. The first try of each query is refused.
    const refused = new Error("Connection terminated");
    const all = vi.spyOn(db, "all");
    const writer = () => new DatabaseLogStore(db, (query) => query().catch(query));
    for (const _ of [1, 2]) {
      all.mockRejectedValueOnce(refused);
      await writer().append(logOf(200), Buffer.from("poll "));
      all.mockRejectedValueOnce(refused);
      await writer().appendAll([piece(201, "poll "), piece(202, "poll ")]);
    }
    for (const index of [200, 201, 202])
      expect((await readLog(writer(), logOf(index), 0, 100)).text).toBe("poll poll ");
  });
});
