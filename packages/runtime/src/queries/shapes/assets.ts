import { z } from "zod";
import { Json, MapIndex, RunState, Time } from "./common.js";

const producer = z.string().nullable().describe("Null for an update that was made through the API.");

export const AssetTrigger = z.object({
  eventId: z.int(),
  uri: z.string(),
  dagId: producer,
  runId: producer,
  taskId: producer,
  logicalDate: Time,
  dataInterval: z.object({ start: Time, end: Time }),
  metadata: Json.describe("What was attached to it, or null."),
});
/** An update of an asset, as one of those that started a run. */
export type AssetTrigger = z.infer<typeof AssetTrigger>;

export const AssetEvent = AssetTrigger.extend({
  mapIndex: MapIndex,
  createdAt: Time,
  started: z
    .array(z.object({ dagId: z.string(), runId: z.string(), state: RunState }))
    .describe("The runs that have it among their triggers."),
}).meta({ id: "AssetEvent" });
/** An update of an asset, with the instance that made it and the runs that it started. */
export type AssetEvent = z.infer<typeof AssetEvent>;

const Tasks = z.array(z.object({ dagId: z.string(), taskId: z.string() }));

export const Asset = z.object({
  uri: z.string(),
  producers: Tasks.describe("The tasks that have it among their `outlets`."),
  readers: Tasks.describe("The tasks that have it among their `inlets`."),
  consumers: z.array(z.string()).describe("The DAGs that are scheduled on it."),
  lastEvent: AssetEvent.nullable(),
});
/** An asset with the tasks that update and read it, and the DAGs that wait for it. */
export type Asset = z.infer<typeof Asset>;

export const AssetWait = z.object({
  logicalDate: Time.nullable().describe("Null unless the DAG runs `perDate`."),
  updated: z.array(z.string()).describe("The assets that the next run has already."),
  missing: z.array(z.string()).describe("The assets that it still waits for. `text` says which of them would do."),
  text: z.string().describe("What it waits for, in words."),
});
/** What a DAG that is scheduled on assets waits for, before its next run or that of one date. */
export type AssetWait = z.infer<typeof AssetWait>;

export const Lineage = z.object({
  nodes: z.array(z.object({ id: z.string(), kind: z.enum(["dag", "asset"]), name: z.string() })),
  edges: z.array(
    z.object({ from: z.string(), to: z.string(), kind: z.enum(["outlet", "schedule", "inlet", "triggerDag"]) }),
  ),
});
/** The DAGs and assets of the current build, and how they update, start and read one another. */
export type Lineage = z.infer<typeof Lineage>;
