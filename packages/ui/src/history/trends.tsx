import type { TaskTrend, Trends } from "@taskflow/server/api/types";
import { ChartColumn, TrendingUp } from "lucide-react";
import { useMemo, type ReactNode } from "react";
import { Link } from "wouter";
import { useApi } from "../api/queries.js";
import { Select } from "../components/controls.js";
import { Empty, Loaded, NoMatches } from "../components/feedback.js";
import { matches, TextFilter } from "../components/filters.js";
import { Clipped, Table, type Column } from "../components/table.js";
import { NONE } from "../components/time.js";
import { formatDuration, formatNumber } from "../lib/format.js";
import { hereWith, oneOf, setFilter, useSearchFields } from "../lib/location.js";
import { BarChart, Sparkline } from "./charts.js";
import { growthOf, type Growth } from "./growth.js";

const LIMITS = ["50", "25", "100", "200"] as const;
const LIMIT_OPTIONS = LIMITS.toSorted((a, b) => Number(a) - Number(b)).map(
  (limit) => [limit, `Last ${limit} runs`] as const,
);
/** The scale of a sparkline reaches at least this many milliseconds. */
const LEAST_SCALE_MS = 100;

interface Row extends TaskTrend {
  duration: Growth | undefined;
  wait: Growth | undefined;
}

const chartUrl = ({ id }: Row): string => hereWith({ chart: id });
const lately = (growth: Growth | undefined): ReactNode => (
  <span className="number trend-figure">{growth ? formatDuration(growth.lately) : NONE}</span>
);

const COLUMNS: Column<Row>[] = [
  {
    title: "Task",
    width: "2fr",
    cell: (row) => (
      <>
        <Link className="name clip" href={chartUrl(row)} title={row.id}>
          {row.id}
        </Link>
        {row.duration?.factor && (
          <span
            className="tag"
            data-tone="warning"
            title={`From ${formatDuration(row.duration.before)} to ${formatDuration(row.duration.lately)}`}
          >
            <TrendingUp />
            {row.duration.factor.toFixed(1)}× slower
          </span>
        )}
      </>
    ),
  },
  {
    title: "Duration lately",
    width: "1.5fr",
    cell: (row) => (
      <>
        {lately(row.duration)}
        <Sparkline series={row.durations} least={LEAST_SCALE_MS} />
      </>
    ),
  },
  {
    title: "Wait lately",
    width: "1.5fr",
    optional: true,
    cell: (row) => (
      <>
        {lately(row.wait)}
        <Sparkline series={row.waits} least={LEAST_SCALE_MS} />
      </>
    ),
  },
  {
    title: "Retries in all",
    width: "1.5fr",
    optional: true,
    cell: ({ retries }) => (
      <>
        <span className="number trend-figure">
          {formatNumber(retries.reduce<number>((sum, each) => sum + (each ?? 0), 0))}
        </span>
        <Sparkline series={retries} least={1} />
      </>
    ),
  },
];

/** The tasks that grew slower come first, by the time that they lost, and then the rest by their duration. */
function rank(tasks: TaskTrend[]): Row[] {
  const lost = ({ duration }: Row): number => (duration?.factor ? duration.lately - duration.before : 0);
  return tasks
    .map((task) => ({ ...task, duration: growthOf(task.durations), wait: growthOf(task.waits) }))
    .sort((a, b) => lost(b) - lost(a) || (b.duration?.lately ?? 0) - (a.duration?.lately ?? 0));
}

function Charts({ trends: { runs, tasks } }: { trends: Trends }): ReactNode {
  const { find, chart } = useSearchFields();
  const rows = useMemo(() => rank(tasks), [tasks]).filter(({ id }) => matches(find, id));
  if (runs.length === 0) {
    return (
      <Empty icon={ChartColumn} title="No run has ended yet">
        Each run that ends gets a bar here, for every task.
      </Empty>
    );
  }
  const task = rows.find(({ id }) => id === chart) ?? rows[0];
  return (
    <>
      {task && (
        <section className="charts" aria-label={`Charts of ${task.id}`}>
          <h2 className="row">
            <Clipped text={task.id} />
          </h2>
          <BarChart title="Duration" taskId={task.id} runs={runs} series={task.durations} format={formatDuration} />
          <BarChart title="Wait for a slot" taskId={task.id} runs={runs} series={task.waits} format={formatDuration} />
          <BarChart title="Retries" taskId={task.id} runs={runs} series={task.retries} format={formatNumber} />
        </section>
      )}
      <Table
        label="Trends"
        columns={COLUMNS}
        rows={rows}
        rowKey={({ id }) => id}
        href={chartUrl}
        empty={<NoMatches things="tasks" />}
      />
    </>
  );
}

/** Each task's durations, waits and retries over a DAG's latest runs. */
export function TrendsView({ dagId }: { dagId: string }): ReactNode {
  const limit = oneOf(useSearchFields().runs, LIMITS);
  return (
    <>
      <div className="toolbar">
        <TextFilter name="find" label="Find a task" />
        <Select
          label="Number of runs"
          value={limit}
          options={LIMIT_OPTIONS}
          onChange={(runs) => setFilter("runs", runs)}
        />
      </div>
      <Loaded query={useApi("getTrends", { dagId, limit: Number(limit) }, { keep: true })}>
        {(trends) => <Charts trends={trends} />}
      </Loaded>
    </>
  );
}
