import type { Run, StateCounts, TaskState } from "@taskflow/server/api/types";
import {
  Ban,
  Check,
  ChevronsRight,
  CornerDownRight,
  Ellipsis,
  History,
  LoaderCircle,
  Pause,
  RotateCw,
  Wrench,
  X,
  type LucideIcon,
} from "lucide-react";
import type { ReactNode } from "react";
import { countsInOrder, describeCounts, describeRunState, STATE_LABELS } from "../lib/states.js";

const GLYPHS: Record<TaskState, LucideIcon | undefined> = {
  pending: undefined,
  queued: Ellipsis,
  running: LoaderCircle,
  waiting: Pause,
  up_for_retry: RotateCw,
  success: Check,
  failed: X,
  skipped: ChevronsRight,
  upstream_failed: CornerDownRight,
  cancelled: Ban,
};

/** A state as a small square. Each state has a glyph of its own, so colour is never the only sign. */
export function StateIcon({ state, stale }: { state: TaskState; stale?: boolean | undefined }): ReactNode {
  if (stale && state === "success") {
    return (
      <span className="state-icon" data-tone="warning" role="img" aria-label="Stale">
        <History />
      </span>
    );
  }
  const Glyph = GLYPHS[state];
  return (
    <span className="state-icon" data-state={state} role="img" aria-label={STATE_LABELS[state]}>
      {Glyph && <Glyph />}
    </span>
  );
}

/** A state as a glyph and its name. */
export function StateBadge({ state }: { state: TaskState }): ReactNode {
  const Glyph = GLYPHS[state];
  return (
    <span className="state-badge" data-state={state}>
      {Glyph && <Glyph />}
      {STATE_LABELS[state]}
    </span>
  );
}

/** Follows the state of what holds a result that was computed from one which has been replaced. */
export function StaleTag({ stale }: { stale: boolean | number | undefined }): ReactNode {
  if (!stale) return null;
  return (
    <span className="tag" data-tone="warning" title="Computed from a result that has been replaced since">
      Stale
    </span>
  );
}

/** `cached` is a count for a mapped task. */
export function CachedTag({ cached }: { cached: boolean | number | undefined }): ReactNode {
  if (!cached) return null;
  return (
    <span className="tag" title="The result of an earlier run, taken from the cache">
      {Number(cached) > 1 ? `${cached} cached` : "Cached"}
    </span>
  );
}

/** A run's state, which is shown as repaired once a later run of its logical date has succeeded. */
export function RunMark({
  run,
  badge,
}: {
  run: Pick<Run, "state" | "repairedBy" | "stale">;
  badge?: boolean;
}): ReactNode {
  if (!run.repairedBy)
    return badge ? <StateBadge state={run.state} /> : <StateIcon state={run.state} stale={run.stale} />;
  const title = describeRunState(run);
  return badge ? (
    <span className="state-badge" data-state="cancelled" title={title}>
      <Wrench />
      Repaired
    </span>
  ) : (
    <span className="state-icon" data-state="cancelled" role="img" aria-label={title}>
      <Wrench />
    </span>
  );
}

/** The share of each state among some instances. */
export function StateBar({ counts }: { counts: StateCounts }): ReactNode {
  return (
    <span className="state-bar" role="img" aria-label={describeCounts(counts)} title={describeCounts(counts)}>
      {countsInOrder(counts).map(([state, count]) => (
        <span key={state} data-state={state} style={{ flexGrow: count }} />
      ))}
    </span>
  );
}
