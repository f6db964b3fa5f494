/** "Run again": a new run for the logical date of an earlier one, from the params that were entered for that. */
import { isDeepStrictEqual } from "node:util";
import { decode } from "@taskflow/sdk/codec";
import { isPlainObject } from "@taskflow/sdk/graph/values";
import { findRunOf } from "../queries/runs.js";
import { toJson } from "../queries/values.js";
import type { Store } from "../store.js";
import type { ManualRequest } from "./trigger.js";

/**
 * Fills in what a request leaves out from the run `runId`. Its params replace that run's or, with `merges`, only those
 * of the same names.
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
  const shown = toJson((await store.secrets.hider())(entered, run.params));
  const given = request.params === undefined ? entered : unmasked(request.params, shown, entered);
  const params = merges ? { ...(entered as object), ...(given as object) } : given;
  const { logicalDate = run.logical_date } = request;
  return {
    ...request,
    params,
    logicalDate,
    ...(logicalDate === run.logical_date && { intervalStart: run.interval_start }),
  };
}

/** Each part of `edited` that is still as it was `shown` gets its `stored` value back, such as a secret or a `Map`. */
function unmasked(edited: unknown, shown: unknown, stored: unknown): unknown {
  if (isDeepStrictEqual(edited, shown)) return stored;
  if (Array.isArray(edited) && Array.isArray(shown) && Array.isArray(stored)) {
    // Once items were added or removed, a mask no longer says which secret it stood for.
    return edited.length === shown.length ? edited.map((item, at) => unmasked(item, shown[at], stored[at])) : edited;
  }
  if (!isPlainObject(edited) || !isPlainObject(shown) || !isPlainObject(stored)) return edited;
  return Object.fromEntries(
    Object.entries(edited).map(([key, part]) => [key, unmasked(part, shown[key], stored[key])]),
  );
}
