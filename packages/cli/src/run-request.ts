import type { ManualRequest } from "@taskflow/runtime/api";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { DagManifest } from "@taskflow/sdk/manifest";
import type { Output } from "@taskflow/server/api/types";
import type { Api } from "./api.js";
import type { ParamOptions } from "./arguments.js";
import { readParams } from "./params.js";

/** What `run` and `dags trigger` share. */
export interface RequestFlags extends ParamOptions {
  logicalDate?: string;
  again?: string;
}

/** The params and the logical date that the flags give. */
export async function runRequest(
  dag: Pick<DagManifest, "params" | "timezone">,
  flags: RequestFlags,
): Promise<ManualRequest> {
  const params = readParams(flags, dag.params);
  const logicalDate =
    flags.logicalDate === undefined ? undefined : await readDate("--logical-date", flags.logicalDate, dag);
  return { params, logicalDate };
}

/** Queues the run that the flags ask for. */
export async function queueRun(
  { call }: Api,
  dagId: string,
  flags: RequestFlags & { idempotencyKey?: string },
): Promise<Output<"triggerRun">> {
  const { params: schema, timezone } = await call("getDag", { dagId });
  const { params, logicalDate } = await runRequest({ params: schema ?? undefined, timezone }, flags);
  const date = logicalDate === undefined ? undefined : new Date(logicalDate).toISOString();
  const { idempotencyKey, again } = flags;
  return call("triggerRun", { dagId, params, logicalDate: date, idempotencyKey, again, mergeParams: true });
}

/** An ISO date as epoch milliseconds. Without an offset it is in the DAG's zone. */
export async function readDate(
  flag: string,
  text: string,
  { timezone }: Pick<DagManifest, "timezone">,
): Promise<number> {
  const date = (await import("@taskflow/sdk/parse-date")).parseDate(text, timezone);
  if (date) return date.getTime();
  throw new TaskflowError(
    "invalid",
    `${flag} takes an ISO date such as 2026-01-31 or 2026-01-31T06:00:00Z, not "${text}".`,
  );
}
