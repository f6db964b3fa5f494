import type { Graph, Run, TaskSummary, Timeline } from "@taskflow/server/api/types";
import { useVirtualizer } from "@tanstack/react-virtual";
import { ChartGantt, Route } from "lucide-react";
import { useMemo, useRef, type CSSProperties, type ReactNode } from "react";
import { Link } from "wouter";
import { useApi } from "../api/queries.js";
import { Button } from "../components/controls.js";
import { Empty, Loaded } from "../components/feedback.js";
import { StateIcon } from "../components/state.js";
import { useClock } from "../components/time.js";
import { formatDuration } from "../lib/format.js";
import { setFilter, useSearchFields } from "../lib/location.js";
import { leadingState, STATE_LABELS, sumCounts } from "../lib/states.js";
import { FoldAll, GroupToggle, NodeName, useFolding, widestRow, type Folding } from "../tasks/folding.js";
import { useSelector } from "../tasks/selection.js";
import { visibleNodes, type TreeNode } from "../tasks/tree.js";
import { axisTicks, backlogOf, extentOf, mergeWork, spansByTask, type Span } from "./spans.js";

const ROW_HEIGHT = 30;
const AXIS_HEIGHT = 30;
const MOST_TICKS = 6;

/** What every row reads. */
interface Chart {
  runId: string;
  folding: Folding;
  summaries: ReadonlyMap<string, TaskSummary>;
  spans: ReadonlyMap<string, Span[]>;
  critical: ReadonlySet<string>;
  start: number;
  length: number;
}

const percent = (part: number, whole: number): string => `${(100 * part) / whole}%`;

function Bar({ span, pool, chart }: { span: Span; pool: string | null | undefined; chart: Chart }): ReactNode {
  const took = formatDuration(span.end - span.start);
  const slot = pool ? `a slot in ${pool}` : "a slot";
  const title = {
    wait: `Waited ${took} for ${slot}`,
    backlog: `Later instances waited up to ${took} more for ${slot}`,
    work: `${STATE_LABELS[span.state]}, ${took}`,
  }[span.kind];
  const style = {
    left: percent(span.start - chart.start, chart.length),
    width: percent(span.end - span.start, chart.length),
  };
  return (
    <span
      className={`span-${span.kind}`}
      data-state={span.state}
      title={title}
      role="img"
      aria-label={title}
      style={style}
    />
  );
}

function Row({ node, chart, top }: { node: TreeNode; chart: Chart; top: number }): ReactNode {
  const { selection, href } = useSelector();
  const summary = chart.summaries.get(node.id);
  const state =
    summary?.state ??
    leadingState(sumCounts(node.taskIds.map((id) => chart.summaries.get(id)?.counts ?? {}))) ??
    "pending";
  const inner = node.taskIds.flatMap((id) => chart.spans.get(id) ?? []);
  const spans = node.task ? inner : mergeWork(inner, state);
  // A task's earlier attempts have bars, but only the latest counts as its duration.
  const work = spans.filter(({ kind }) => kind === "work").slice(node.task ? -(summary?.stretches?.length ?? 1) : 0);
  const critical = !chart.folding.open.has(node.id) && node.taskIds.some((id) => chart.critical.has(id));
  const to = href({ runId: chart.runId, taskId: node.id });
  const bars = spans.map((span, index) => <Bar key={index} span={span} pool={summary?.pool} chart={chart} />);
  return (
    <li
      className="timeline-row"
      data-selected={selection?.taskId === node.id}
      data-critical={critical}
      data-frame={chart.folding.open.has(node.id)}
      style={{ top, height: ROW_HEIGHT, "--depth": node.depth } as CSSProperties}
    >
      <span className="timeline-name row">
        {node.task ? (
          <Link className="row" href={to}>
            <StateIcon state={state} />
            <NodeName node={node} />
          </Link>
        ) : (
          <GroupToggle node={node} folding={chart.folding} />
        )}
        {critical && (
          <span
            className="push critical-mark"
            role="img"
            aria-label="On the critical path"
            title="On the critical path"
          >
            <Route />
          </span>
        )}
      </span>
      {node.task ? (
        <Link className="timeline-track" href={to} tabIndex={-1}>
          {bars}
        </Link>
      ) : (
        <span className="timeline-track">{bars}</span>
      )}
      <span className="muted small number">
        {work.length > 0 && formatDuration(work.reduce((sum, { start, end }) => sum + end - start, 0))}
      </span>
    </li>
  );
}

function Rows({ rows, chart }: { rows: TreeNode[]; chart: Chart }): ReactNode {
  const scroller = useRef<HTMLDivElement>(null);
  const virtualizer = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 8,
    scrollMargin: AXIS_HEIGHT,
  });
  const ticks = axisTicks(chart.length, MOST_TICKS);
  return (
    <div
      ref={scroller}
      className="timeline scroll"
      style={
        {
          "--tick": percent(ticks[1] ?? chart.length, chart.length),
          "--longest": `${widestRow(rows)}px`,
        } as CSSProperties
      }
    >
      <div className="timeline-row timeline-axis" style={{ height: AXIS_HEIGHT }}>
        <span className="row timeline-name">
          Tasks
          <span className="row push log-buttons">
            <FoldAll folding={chart.folding} />
          </span>
        </span>
        <span className="timeline-track">
          {ticks.map((tick) => (
            <span key={tick} style={{ left: percent(tick, chart.length) }}>
              {tick ? formatDuration(tick) : 0}
            </span>
          ))}
        </span>
      </div>
      <ol className="virtual" aria-label="Timeline" style={{ height: rows.length * ROW_HEIGHT }}>
        {virtualizer.getVirtualItems().map(({ index }) => (
          <Row key={rows[index]!.id} node={rows[index]!} chart={chart} top={index * ROW_HEIGHT} />
        ))}
      </ol>
    </div>
  );
}

function Drawn({ graph, run, timeline }: { graph: Graph; run: Run; timeline: Timeline }): ReactNode {
  const folding = useFolding(graph, useSelector().selection?.taskId);
  const { critical: onlyCritical, earlier } = useSearchFields();
  const now = useClock((now) => (run.endedAt ? Date.parse(run.endedAt) : now));
  const chart = useMemo((): Chart => {
    const spans = spansByTask(earlier === "hide" ? { ...timeline, earlier: [] } : timeline, now);
    const { start, end } = extentOf([...spans.values()].flat());
    for (const task of timeline.tasks) {
      // Inside a mapped group, an instance may be late because of its upstream and not for want of a slot.
      const { mapped, depth } = folding.tree.byId.get(task.id)?.task ?? {};
      if (mapped && depth === 1) spans.get(task.id)!.push(...backlogOf(task, now));
    }
    const summaries = new Map(timeline.tasks.map((task) => [task.id, task]));
    return {
      runId: run.runId,
      folding,
      summaries,
      spans,
      critical: new Set(timeline.criticalPath),
      start,
      length: Math.max(1, end - start),
    };
  }, [timeline, earlier, now, folding, run.runId]);
  if (!Number.isFinite(chart.start))
    return (
      <Empty icon={ChartGantt} title="Nothing has started">
        Each task gets a bar here once it is ready to run.
      </Empty>
    );
  const rows = onlyCritical
    ? timeline.criticalPath.flatMap((id) =>
        folding.tree.byId.has(id) ? [{ ...folding.tree.byId.get(id)!, label: id, depth: 0 }] : [],
      )
    : visibleNodes(folding.tree.roots, folding.open);
  return (
    <>
      <div className="toolbar">
        <Button
          className="compact"
          icon={Route}
          aria-pressed={Boolean(onlyCritical)}
          onClick={() => setFilter("critical", onlyCritical ? undefined : "only")}
        >
          Only the critical path
        </Button>
        {timeline.earlier.length > 0 && (
          <Button
            className="compact"
            aria-pressed={earlier !== "hide"}
            onClick={() => setFilter("earlier", earlier ? undefined : "hide")}
          >
            Earlier attempts
          </Button>
        )}
        <span className="row push muted small timeline-legend">
          <span className="span-wait" />
          Waiting for a slot
          <span className="span-work" data-state="success" />
          Running
        </span>
      </div>
      <Rows rows={rows} chart={chart} />
    </>
  );
}

/** When each task of a run waited and ran, with the chain of tasks that decided the run's length. */
export function TimelineView({ graph, run }: { graph: Graph; run: Run }): ReactNode {
  return (
    <Loaded query={useApi("getTimeline", { runId: run.runId })}>
      {(timeline) => <Drawn graph={graph} run={run} timeline={timeline} />}
    </Loaded>
  );
}
