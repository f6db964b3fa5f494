import type { Trends } from "@taskflow/server/api/types";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { Time } from "../components/time.js";
import { wallClock } from "../lib/format.js";
import { zone } from "../lib/preferences.js";
import { STATE_LABELS } from "../lib/states.js";
import { useStore } from "../lib/store.js";
import { runUrl } from "../lib/urls.js";

type Series = readonly (number | null)[];

const highest = (series: Series): number => series.reduce<number>((most, value) => Math.max(most, value ?? 0), 0);

/** A series as small bars, in one path. `least` is the lowest top of the scale, which keeps noise flat. */
export function Sparkline({ series, least }: { series: Series; least: number }): ReactNode {
  const top = Math.max(least, highest(series));
  const bars = series.map((value, index) =>
    value === null ? "" : `M${index} 20v-${(1 + (19 * value) / top).toFixed(1)}h.8V20z`,
  );
  return (
    <svg className="sparkline" viewBox={`0 0 ${series.length} 20`} preserveAspectRatio="none" aria-hidden>
      <path d={bars.join("")} />
    </svg>
  );
}

interface ChartProps {
  title: string;
  taskId: string;
  runs: Trends["runs"];
  series: Series;
  format: (value: number) => string;
}

/** One figure of a task, with a bar for each run that leads to the task in that run. */
export function BarChart({ title, taskId, runs, series, format }: ChartProps): ReactNode {
  const shown = useStore(zone);
  const top = highest(series);
  return (
    <figure className="chart" aria-label={title}>
      <figcaption className="row">
        <strong>{title}</strong>
        <span className="muted small push">Highest {format(top)}</span>
      </figcaption>
      <div className="chart-bars">
        {runs.map(({ runId, state, logicalDate }, index) => {
          const value = series[index] ?? null;
          const figure = value === null ? "no figure" : format(value);
          const text = `${wallClock(logicalDate, shown).slice(0, 19)}: ${figure}. The run: ${STATE_LABELS[state]}`;
          return (
            <Link
              key={runId}
              href={runUrl(runId, taskId)}
              title={text}
              aria-label={text}
              tabIndex={-1}
              data-state={state}
            >
              {value !== null && <span style={{ height: `${(100 * value) / Math.max(1, top)}%` }} />}
            </Link>
          );
        })}
      </div>
      <div className="row muted small chart-axis">
        <Time at={runs[0]!.logicalDate} minutes />
        <Time at={runs.at(-1)!.logicalDate} minutes />
      </div>
    </figure>
  );
}
