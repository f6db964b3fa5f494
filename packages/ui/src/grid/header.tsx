import type { GridRun } from "@taskflow/server/api/types";
import type { ReactNode } from "react";
import { RunMark } from "../components/state.js";
import { elapsed, useClock } from "../components/time.js";
import { formatDuration, wallClock } from "../lib/format.js";
import { zone } from "../lib/preferences.js";
import { describeRunState } from "../lib/states.js";
import { useStore } from "../lib/store.js";
import { withPrefix } from "../lib/prefix.js";
import { runUrl } from "../lib/urls.js";

/** Pixels. */
export const HEADER_HEIGHT = 104;
const RUNS_PER_DATE = 5;

interface Props {
  runs: GridRun[];
  corner: ReactNode;
  cellId: (column: number) => string;
  activeColumn: number | undefined;
}

/** The runs above the grid: a bar for each one's duration, its state, and a date for every few. */
export function GridHeader({ runs, corner, cellId, activeColumn }: Props): ReactNode {
  const shown = useStore(zone);
  const now = useClock((now) => (runs.some((run) => run.state === "running") ? now : 0));
  const durations = runs.map((run) => elapsed(run.startedAt, run.endedAt, now));
  const longest = Math.max(1, ...durations);
  return (
    <div className="grid-row grid-header" role="row">
      <div className="grid-name" role="columnheader">
        <span className="grid-scale muted">Longest run {formatDuration(longest)}</span>
        <span className="row grid-corner muted small">
          Tasks<span className="push row">{corner}</span>
        </span>
      </div>
      {runs.map((run, column) => {
        const date = wallClock(run.logicalDate, shown);
        const title = `${describeRunState(run)} · ${run.kind} run of ${date.slice(0, 19)} · ${formatDuration(durations[column]!)}${run.note ? `\n${run.note}` : ""}`;
        return (
          <div
            key={run.runId}
            id={cellId(column)}
            className="grid-run"
            role="columnheader"
            data-active={column === activeColumn}
          >
            {column % RUNS_PER_DATE === 0 && <span className="grid-date">{date.slice(0, 16)}</span>}
            <a href={withPrefix(runUrl(run.runId))} tabIndex={-1} title={title} aria-label={title}>
              <span
                className="grid-bar"
                data-state={
                  run.repairedBy ? "cancelled" : run.stale && run.state === "success" ? "up_for_retry" : run.state
                }
                style={{ height: 3 + (41 * durations[column]!) / longest }}
              />
              <RunMark run={run} />
            </a>
          </div>
        );
      })}
    </div>
  );
}
