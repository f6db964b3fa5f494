import type { Dag } from "@taskflow/server/api/types";
import type { ReactNode } from "react";
import { useAction, useAllowed } from "../api/queries.js";
import { call } from "../api/session.js";

/** Pauses and unpauses a DAG's schedule. It is on while the schedule is active. */
export function PauseSwitch({ dag: { dagId, paused, schedule, tags } }: { dag: Dag }): ReactNode {
  const toggle = useAction(() => call(paused ? "unpauseDag" : "pauseDag", { dagId }));
  if (!useAllowed("operator", tags) || (!schedule && !paused)) return null;
  return (
    <button
      type="button"
      className="switch"
      role="switch"
      aria-checked={!paused}
      aria-label={`Schedule of ${dagId}`}
      title={paused ? "Unpause the schedule" : "Pause the schedule"}
      // The second half of a double click would undo the first.
      onClick={(event) => event.detail <= 1 && toggle.run()}
    />
  );
}

/** Says that a DAG is paused, if it is. */
export function PausedTag({ dag }: { dag: Dag }): ReactNode {
  return (
    dag.paused && (
      <span className="tag" data-tone="warning">
        Paused
      </span>
    )
  );
}
