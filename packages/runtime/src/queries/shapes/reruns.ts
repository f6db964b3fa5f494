import { z } from "zod";
import { HeldBy, RunState, Time, Unbuilt } from "./common.js";

export const Rerun = z
  .object({
    rerunId: z.string(),
    dagId: z.string(),
    from: Time,
    to: Time,
    tasks: z.array(z.string()).describe("Tasks, groups and globs. None means every task."),
    downstream: z.boolean(),
    onlyFailed: z.boolean(),
    original: z.boolean(),
    concurrency: z.int(),
    createdAt: Time,
    total: z.int().describe("Its runs, without those that turned out to have nothing to run again."),
    counts: z
      .partialRecord(RunState, z.int())
      .describe(
        "Its runs, by state. One that waits for its turn is `queued`, or `cancelled` if it will get none. One that refused is `failed`.",
      ),
    stale: z.int().describe("How many of its runs have stale results."),
    done: z.boolean().describe("Whether every run has ended."),
    heldBy: HeldBy,
    problems: z
      .array(z.object({ runId: z.string(), logicalDate: Time, refusal: z.string().nullable() }))
      .describe("The first 20 runs that failed or refused."),
  })
  .meta({ id: "Rerun" });
/** A rerun with its progress. */
export type Rerun = z.infer<typeof Rerun>;

export const RerunPreview = z.object({
  runs: z
    .array(
      z.object({
        runId: z.string(),
        logicalDate: Time,
        state: RunState,
        build: z.string().describe("The build on which it would go on."),
        instances: z.int().describe("How many would run again."),
        stale: z.int().describe("How many would keep a result that was computed from one that is replaced."),
        refusal: z.string().nullable().describe("Why the run would be left alone."),
      }),
    )
    .describe("Oldest date first."),
  moves: z
    .array(z.object({ from: z.string(), to: z.string(), changes: z.array(z.string()) }))
    .describe("The builds that runs would leave, and what differs in the current one."),
  unbuilt: Unbuilt,
});
/** What a rerun would do. */
export type RerunPreview = z.infer<typeof RerunPreview>;
