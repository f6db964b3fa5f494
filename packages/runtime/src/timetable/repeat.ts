/** "Run again": a new run for the logical date of an earlier one, from the params that were entered for that. */
import { decode } from "@taskflow/sdk/codec";
import { newId } from "../ids.js";
import { findRunOf } from "../queries/runs.js";
import { withoutSealed } from "../secrets/params.js";
import type { Store } from "../store.js";
import { copyTriggers, readTriggers } from "../store/asset-cursor.js";
import type { ManualRequest } from "./trigger.js";

/**
 * Fills in what a request leaves out from the run `runId`. Its params replace that run's or, with `merges`, only those
 * of the same names. Secret params are kept only if none is replaced, so that nobody can send another's secret to a
 * place of their choice.
 */
export async function repeatOf(
  store: Store,
  dagId: string,
  runId: string,
  request: ManualRequest,
  merges: boolean = false,
): Promise<ManualRequest> {
  const run = await findRunOf(store.db, dagId, runId);
  const entered = decode(run.given_params ?? run.params);
  const given = request.params as object | undefined;
  const isChanged = given !== undefined && (!merges || Object.keys(given).length > 0);
  const params = !isChanged ? entered : merges ? { ...(withoutSealed(entered) as object), ...given } : given;
  const { logicalDate = run.logical_date } = request;
  let { idempotencyKey } = request;
  // A run finds its triggers by its key.
  if ((await readTriggers(store.db, runId)).length > 0)
    await copyTriggers(store.db, runId, dagId, (idempotencyKey ??= `again:${newId()}`));
  return {
    ...request,
    ...(idempotencyKey !== undefined && { idempotencyKey }),
    params,
    logicalDate,
    ...(logicalDate === run.logical_date && { intervalStart: run.interval_start }),
  };
}
