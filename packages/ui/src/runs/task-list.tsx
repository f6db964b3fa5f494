import type { TaskSummary } from "@taskflow/server/api/types";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { Select } from "../components/controls.js";
import { NoMatches } from "../components/feedback.js";
import { matches, TextFilter } from "../components/filters.js";
import { CachedTag, StaleTag, StateBadge, StateBar } from "../components/state.js";
import { Clipped, Table, type Column } from "../components/table.js";
import { NONE, WorkTime } from "../components/time.js";
import { formatNumber } from "../lib/format.js";
import { setFilter, useSearchFields } from "../lib/location.js";
import { STATE_LABELS } from "../lib/states.js";
import { useSelector } from "../tasks/selection.js";

/** A run's tasks as a table. */
export function TaskList({ runId, tasks }: { runId: string; tasks: TaskSummary[] }): ReactNode {
  const { find, state } = useSearchFields();
  const selector = useSelector();
  const href = ({ id }: TaskSummary): string => selector.href({ runId, taskId: id });
  const columns: Column<TaskSummary>[] = [
    {
      title: "Task",
      width: "2fr",
      cell: (task) => (
        <>
          <Link className="name clip" href={href(task)} title={task.id}>
            {task.id}
          </Link>
          <StaleTag stale={task.stale} />
          <CachedTag cached={task.cached} />
        </>
      ),
    },
    { title: "State", width: 132, cell: ({ state }) => <StateBadge state={state} /> },
    {
      title: "Instances",
      width: 110,
      optional: true,
      cell: ({ mapped, total, counts }) =>
        mapped && (
          <>
            <span className="number">{formatNumber(total)}</span>
            <StateBar counts={counts} />
          </>
        ),
    },
    { title: "Attempts", width: 60, optional: true, cell: ({ attempts }) => attempts || NONE },
    { title: "Duration", width: 64, cell: (task) => <WorkTime task={task} /> },
    {
      title: "Error or wait",
      width: "3fr",
      optional: true,
      cell: ({ error, wait }) => <Clipped className="muted" text={error?.message ?? wait?.text} />,
    },
  ];
  const rows = tasks.filter(
    (task) => matches(find, task.id) && (!state || task.state === state || state in task.counts),
  );
  return (
    <>
      <div className="toolbar">
        <TextFilter name="find" label="Find a task" />
        <Select
          label="State"
          value={state ?? ""}
          options={[["", "Any state"], ...Object.entries(STATE_LABELS)]}
          onChange={(state) => setFilter("state", state)}
        />
      </div>
      <Table
        label="Tasks"
        columns={columns}
        rows={rows}
        rowKey={({ id }) => id}
        href={href}
        empty={<NoMatches things="tasks" />}
      />
    </>
  );
}
