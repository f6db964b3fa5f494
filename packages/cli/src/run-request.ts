import { type ManualRequest, repeatOf, type Store } from "@taskflow/runtime/api";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { DagManifest } from "@taskflow/sdk/manifest";
import type { ParamOptions } from "./arguments.js";
import { readParams } from "./params.js";

/** What `run` and `dags trigger` share. */
export interface RequestFlags extends ParamOptions {
  logicalDate?: string;
  again?: string;
}

/** The run that the flags ask for. */
export async function runRequest(
  store: Store,
  dag: DagManifest,
  build: string,
  flags: RequestFlags,
): Promise<ManualRequest> {
  const params = readParams(flags, dag.params);
  const logicalDate =
    flags.logicalDate === undefined ? undefined : await readDate("--logical-date", flags.logicalDate, dag);
  const request = { build, params, logicalDate };
  return flags.again === undefined ? request : repeatOf(store, dag.id, flags.again, request, true);
}

/** An ISO date as epoch milliseconds. Without an offset it is in the DAG's zone. */
export async function readDate(flag: string, text: string, { timezone }: DagManifest): Promise<number> {
  const date = (await import("@taskflow/sdk/graph/timing")).parseDate(text, timezone);
  if (date) return date.getTime();
  throw new TaskflowError(
    "invalid",
    `${flag} takes an ISO date such as 2026-01-31 or 2026-01-31T06:00:00Z, not "${text}".`,
  );
}
