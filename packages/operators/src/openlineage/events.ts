/** Turns a listener's event into the `RunEvent`s of the OpenLineage specification, version 2-0-2. */
import { createHash } from "node:crypto";
import type { ListenerEvent } from "@taskflow/sdk/notifier";
import { mask } from "../masking.js";

const SPEC = "https://openlineage.io/spec";
const PRODUCER = "pkg:npm/taskflow-ts";

type EventType = "START" | "RUNNING" | "COMPLETE" | "FAIL" | "ABORT";

/** A job or a dataset. */
interface Named {
  namespace: string;
  name: string;
}

export interface RunEvent {
  eventType: EventType;
  eventTime: string;
  producer: string;
  schemaURL: string;
  run: { runId: string; facets: object };
  job: Named & { facets: object };
  inputs: Named[];
  outputs: Named[];
}

const ENDINGS: Partial<Record<ListenerEvent["state"], EventType>> = {
  success: "COMPLETE",
  failed: "FAIL",
  up_for_retry: "FAIL",
  skipped: "ABORT",
  cancelled: "ABORT",
};

/** The same parts always give the same UUID, of version 8. */
function uuidOf(...parts: unknown[]): string {
  const hex = createHash("sha256").update(JSON.stringify(parts)).digest("hex");
  return hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-8$3-8$4-$5");
}

/** A URI's scheme and authority are the dataset's namespace, and its path is the name. */
export function datasetOf(uri: string, namespace: string): Named {
  const [, scheme, host, path = ""] = /^([a-z][a-z\d+.-]*):\/\/([^/]*)(.*)$/is.exec(uri) ?? [];
  if (scheme === undefined) return { namespace, name: uri };
  return host ? { namespace: `${scheme}://${host}`, name: path.slice(1) || "/" } : { namespace: scheme, name: path };
}

function facet(name: string, version: string, fields: object): object {
  return { _producer: PRODUCER, _schemaURL: `${SPEC}/facets/${version}/${name}.json#/$defs/${name}`, ...fields };
}

function typesOf({ taskId, state, time, startedAt }: ListenerEvent): EventType[] {
  const ending = ENDINGS[state];
  // A sensor runs and waits many times within one attempt.
  if (!ending) return [taskId !== undefined && startedAt && time > startedAt ? "RUNNING" : "START"];
  if (startedAt) return [ending];
  // It ended without running, as by a mark.
  return ending === "ABORT" ? [] : ["START", ending];
}

/** A DAG is a job with a run for each time that one of its runs is opened. A task is a job whose runs are its instances' attempts. */
export function runEvents(event: ListenerEvent, namespace: string): RunEvent[] {
  const { dagId, runId, taskId, mapIndex, attempt, dataInterval, error, inlets = [], outlets = [] } = event;
  const dag = { run: { runId: uuidOf(runId, event.reopenings) }, job: { namespace, name: dagId } };
  const isTask = taskId !== undefined;
  const run = {
    runId: isTask ? uuidOf(runId, taskId, mapIndex, event.startedAt ? attempt : event.eventId) : dag.run.runId,
    facets: {
      nominalTime: facet("NominalTimeRunFacet", "1-0-1", {
        nominalStartTime: dataInterval.start.toISOString(),
        nominalEndTime: dataInterval.end.toISOString(),
      }),
      ...(isTask && { parent: facet("ParentRunFacet", "1-0-1", dag) }),
      ...(error && {
        errorMessage: facet("ErrorMessageRunFacet", "1-0-1", {
          message: mask(error.message),
          programmingLanguage: "TypeScript",
          ...(error.stack && { stackTrace: mask(error.stack) }),
        }),
      }),
    },
  };
  const jobType = { processingType: "BATCH", integration: "TASKFLOW", jobType: isTask ? "TASK" : "DAG" };
  return typesOf(event).map((eventType) => ({
    eventType,
    eventTime: event.time.toISOString(),
    producer: PRODUCER,
    schemaURL: `${SPEC}/2-0-2/OpenLineage.json#/$defs/RunEvent`,
    run,
    job: {
      namespace,
      name: isTask ? `${dagId}.${taskId}` : dagId,
      facets: { jobType: facet("JobTypeJobFacet", "2-0-2", jobType) },
    },
    inputs: inlets.map((uri) => datasetOf(uri, namespace)),
    outputs: outlets.map((uri) => datasetOf(uri, namespace)),
  }));
}
