import { TaskflowError } from "@taskflow/sdk/errors";
import { expect, test } from "vitest";
import { Readers } from "./readers.js";

test("a run that refuses a spread gets one more, and is warned of only if it refuses that too", async () => {
  const refusalsLeft = new Map(Object.entries({ breaks: 1, stubborn: Infinity }));
  const warnings: string[] = [];
  const readers = new Readers({
    db: { all: async () => [...refusalsLeft.keys()].map((run_id) => ({ run_id })) } as never,
    async send(runId) {
      const left = refusalsLeft.get(runId)!;
      refusalsLeft.set(runId, left - 1);
      if (left > 0) throw new TaskflowError("failed", "It broke.");
      refusalsLeft.delete(runId);
      return { total: 0, affected: [] };
    },
    takesOrphans: true,
    persist: (work) => work(),
    warn: (message) => warnings.push(message),
  });
  await readers.tell();
  expect([[...refusalsLeft.keys()], warnings]).toEqual([["stubborn"], [expect.stringContaining("The run stubborn")]]);
});
