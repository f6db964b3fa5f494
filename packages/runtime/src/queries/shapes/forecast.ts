import { z } from "zod";
import { Time } from "./common.js";

const Waits = z.object({
  peak: z.int().describe("The most that is in use at once."),
  attempts: z.int().describe("How many attempts start, or still wait at the end."),
  waited: z.int().describe("How many of them wait for it."),
  stillWaiting: z.int().describe("How many wait at the end."),
  meanWait: z.number().describe("Of those that wait, in milliseconds."),
  longestWait: z.number(),
});

const Outlook = z
  .object({
    build: z.string(),
    runs: z.int(),
    attempts: z.int(),
    peakAt: Time.nullable().describe("When the most attempts first run at once."),
    processes: Waits.describe("The attempts that run at once, and their waits for a process or a remote worker."),
    pools: z.array(
      Waits.extend({ name: z.string(), slots: z.int(), load: z.number().describe("The mean share in use, 0 to 1.") }),
    ),
    slaMisses: z.array(
      z.object({
        dagId: z.string(),
        taskId: z.string().nullable().describe("Null for the DAG's own `sla`."),
        count: z.int(),
        firstDeadline: Time,
        mostLate: z.number().describe("In milliseconds, up to the end of the forecast."),
      }),
    ),
    dags: z.array(
      z.object({
        dagId: z.string(),
        runs: z.int(),
        failed: z.int(),
        unfinished: z.int().describe("At the end of the forecast."),
        longest: z.number().describe("The longest time from a run's creation to its end, in milliseconds."),
        noHistory: z.array(z.string()).describe("The tasks that have no recorded duration."),
      }),
    ),
    problems: z.array(z.object({ dagId: z.string(), message: z.string() })).describe("Why runs cannot be started."),
  })
  .meta({ id: "Outlook" });
/** What one build and one set of pools come to. */
export type Outlook = z.infer<typeof Outlook>;

export const Forecast = z
  .object({
    from: Time,
    to: Time,
    baseline: Outlook.describe("The current build, with the pools as they are."),
    changed: Outlook.nullable().describe("The given build and pool sizes, if they differ from those."),
    changes: z.array(z.string()).describe("How `changed` differs from `baseline`, in sentences."),
  })
  .meta({ id: "Forecast" });
/** What `taskflow simulate` reports. */
export type Forecast = z.infer<typeof Forecast>;
