import { z } from "zod";
import { RunState, TaskState, Time } from "./common.js";

export const AwaitedRun = z
  .object({
    logicalDate: Time.describe("The date that is waited for."),
    noTick: z.string().nullable().describe("Says so, if the DAG has a time schedule of which that date is no tick."),
    run: z
      .object({
        runId: z.string(),
        runState: RunState,
        state: TaskState.nullable().describe("That of the task, or else of the run. Null if the run has no such task."),
        isStale: z.boolean(),
      })
      .nullable()
      .describe("The newest run for that date."),
  })
  .meta({ id: "AwaitedRun" });
/** How the run stands that a `waitFor` on another server waits for. */
export type AwaitedRun = z.infer<typeof AwaitedRun>;
