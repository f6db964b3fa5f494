import type { DagManifest } from "@taskflow/sdk/manifest";

/** Whether a run can have `context().triggers`: assets started it, or it may repeat such a run, which gave it a key. */
export function mayHaveTriggers(
  run: { kind: string; idempotency_key: string | null },
  { schedule }: DagManifest,
): boolean {
  return run.kind === "asset" || (run.idempotency_key !== null && !!schedule && "assets" in schedule);
}
