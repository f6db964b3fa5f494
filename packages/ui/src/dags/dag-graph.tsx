import type { DagDetail, Graph } from "@taskflow/server/api/types";
import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useApi } from "../api/queries.js";
import { Select } from "../components/controls.js";
import { LazyGraph } from "../graph/lazy-graph.js";
import { plural, wallClock } from "../lib/format.js";
import { hereWith, useSearchFields } from "../lib/location.js";
import { zone } from "../lib/preferences.js";
import { navigate } from "../lib/prefix.js";
import { STATE_LABELS } from "../lib/states.js";
import { useStore } from "../lib/store.js";
import { runUrl } from "../lib/urls.js";
import { useSelector } from "../tasks/selection.js";

/** Says so if the run had tasks that the graph lacks, since a failure may be among them. */
function FormerTasks({ graph, runId }: { graph: Graph; runId: string }): ReactNode {
  const present = new Set(graph.tasks.map(({ id }) => id));
  const former = useApi("listRunTasks", { runId }).data?.items.filter(({ id }) => !present.has(id)) ?? [];
  const failed = former.filter(({ counts }) => counts.failed).length;
  return (
    former.length > 0 && (
      <span className="tag" data-tone={failed ? "bad" : "warning"} title={former.map(({ id }) => id).join(", ")}>
        It had {plural(former.length, "other task")}
        {failed > 0 && `, ${failed} failed`}
      </span>
    )
  );
}

/** The present graph with the states of one run: that of the open panel, the chosen one or else the newest. */
export function DagGraph({ dag, graph }: { dag: DagDetail; graph: UseQueryResult<Graph> }): ReactNode {
  const { selection } = useSelector();
  const { of: chosen } = useSearchFields();
  const runId = selection?.runId ?? chosen ?? dag.recentRuns[0]?.runId;
  const isRecent = dag.recentRuns.some((run) => run.runId === runId);
  const older = useApi("getRun", { runId: runId!, tasks: false }, { enabled: runId !== undefined && !isRecent }).data;
  const shown = useStore(zone);
  const options = [...dag.recentRuns, ...(older && !isRecent ? [older] : [])].map(
    (run) => [run.runId, `${wallClock(run.logicalDate, shown).slice(0, 19)} · ${STATE_LABELS[run.state]}`] as const,
  );
  const choose = (id: string): void =>
    navigate(hereWith({ of: id, run: selection && id, map: undefined, attempt: undefined }));
  return (
    <>
      {runId !== undefined && (
        <div className="toolbar graph-run">
          <span className="muted">States of the run for</span>
          <Select label="Run" value={runId} options={options} onChange={choose} />
          <Link className="link mono clip" href={runUrl(runId)}>
            {runId}
          </Link>
          {graph.data && <FormerTasks graph={graph.data} runId={runId} />}
        </div>
      )}
      <LazyGraph graph={graph} runId={runId} />
    </>
  );
}
