import type { DagManifest, Manifest } from "@taskflow/sdk/manifest";
import { findDag } from "./renames.js";

/** The `maxActiveRuns` that a run of `dag` obeys: its own build's, or the `current` build's if that is lower. */
export function maxActiveRunsOf(dag: DagManifest, current: Manifest | undefined): number {
  return Math.min(dag.maxActiveRuns ?? Infinity, findDag(current, dag.id)?.maxActiveRuns ?? Infinity);
}
