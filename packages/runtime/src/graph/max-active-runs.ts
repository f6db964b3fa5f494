import type { DagManifest, Manifest } from "@taskflow/sdk/manifest";

const byBuild = new WeakMap<Manifest, Map<string, number | undefined>>();

/** The `maxActiveRuns` that a run of `dag` obeys: its own build's, or the `current` build's if that is lower. */
export function maxActiveRunsOf(dag: DagManifest, current: Manifest | undefined): number {
  if (current && !byBuild.has(current))
    byBuild.set(current, new Map(current.dags.map(({ id, maxActiveRuns }) => [id, maxActiveRuns])));
  const deployed = current && byBuild.get(current)!.get(dag.id);
  return Math.min(dag.maxActiveRuns ?? Infinity, deployed ?? Infinity);
}
