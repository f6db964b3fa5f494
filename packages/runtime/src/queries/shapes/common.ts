/**
 * The JSON that the command line prints and the API sends. The modules in this folder load zod, so the queries import
 * only their types. Times are ISO strings and durations milliseconds; what does not exist yet is null.
 */
import * as states from "@taskflow/sdk/states";
import { z } from "zod";

export const Time = z.iso.datetime();
export const Json = z.unknown();
export const JsonSchema = z.record(z.string(), Json);
export const MapIndex = z.array(z.int()).readonly().describe("One number per level of mapping; [] for none.");

export const TaskState = z.enum(states.TASK_STATES).meta({ id: "TaskState" });
export const RunState = z.enum(states.RUN_STATES).meta({ id: "RunState" });

/** States that no instance is in are left out. */
export const StateCounts = z.partialRecord(TaskState, z.int());
export type StateCounts = z.infer<typeof StateCounts>;

export const ErrorInfo = z
  .object({ name: z.string(), message: z.string(), stack: z.string().optional() })
  .meta({ id: "ErrorInfo" });

export const Reason = z
  .looseObject({ type: z.string(), text: z.string().describe("The reason in words.") })
  .meta({ id: "Reason", description: "Why an instance waits, or ended without its code deciding so." });
/** Why an instance waits, or ended without its code deciding so. */
export type Reason = z.infer<typeof Reason>;

export const InstanceRef = z.object({ dagId: z.string(), runId: z.string(), taskId: z.string(), mapIndex: MapIndex });
/** Names one instance of one run. */
export type InstanceRef = z.infer<typeof InstanceRef>;

/** Part of a list. `next` is the `cursor` of the following page, or null on the last. */
export interface Page<Item> {
  items: Item[];
  next: string | null;
}

/** The schema of a `Page`. */
export function pageOf<Item>(item: z.ZodType<Item>): z.ZodType<Page<Item>> {
  return z.object({
    items: z.array(item),
    next: z.string().nullable().describe("The `cursor` of the following page, or null on the last."),
  });
}

export const Unbuilt = z
  .literal(true)
  .optional()
  .describe("Set if the project's sources have edits that the current build lacks, and which therefore do not run.");

export const HeldBy = z
  .array(z.object({ runId: z.string(), logicalDate: Time }))
  .describe("The ended runs that `dependsOnPast` makes it wait for, until they are repaired. Oldest date first.");
/** The runs whose repair a backfill or a rerun waits for. */
export type HeldBy = z.infer<typeof HeldBy>;
