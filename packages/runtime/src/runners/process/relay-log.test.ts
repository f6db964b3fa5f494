import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { RELAY_LOG, RelayLog, relayRecords } from "./relay-log.js";
import type { Recovered } from "../types.js";

const record = (taskId: string, value: string): Recovered => ({
  runId: "r",
  taskId,
  mapIndex: [],
  attempt: 1,
  result: { outcome: { type: "success", value }, startedAt: 1, endedAt: 2 },
  follower: `after ${taskId}`,
});

it("reads only whole records, wherever a power cut tears one that overwrites another", async () => {
  const home = mkdtempSync(path.join(tmpdir(), "taskflow-relay-"));
  onTestFinished(() => rmSync(home, { recursive: true }));
  const journal = path.join(home, "journals/owner/1");
  mkdirSync(path.dirname(journal), { recursive: true });
  const log = await RelayLog.create(journal);
  const [first, second, third] = [record("a", '["é1"]'), record("b", '["é2"]'), record("c", '["é3"]')];

  log.write(first);
  log.write(second);
  const before = readFileSync(journal + RELAY_LOG);
  log.rewind();
  log.write(third);
  const after = readFileSync(journal + RELAY_LOG);

  expect(relayRecords(before.toString())).toEqual([first, second]);
  expect(relayRecords(after.toString())).toEqual([third, second]);
  for (let tear = 0; tear < after.length; tear++) {
    const torn = Buffer.concat([after.subarray(0, tear), before.subarray(tear)]);
    for (const read of relayRecords(torn.toString())) expect([first, second, third]).toContainEqual(read);
  }
});
