import type { Instance, TaskState, TaskSummary } from "@taskflow/server/api/types";
import { useQueries } from "@tanstack/react-query";
import { useVirtualizer } from "@tanstack/react-virtual";
import { Layers } from "lucide-react";
import { useRef, type ReactNode } from "react";
import { Link } from "wouter";
import { apiQuery, usePages } from "../api/queries.js";
import { Button } from "../components/controls.js";
import { Empty, Failure, Loaded, NoMatches } from "../components/feedback.js";
import { TextFilter } from "../components/filters.js";
import { CachedTag, StaleTag, StateIcon } from "../components/state.js";
import { Clipped } from "../components/table.js";
import { Duration } from "../components/time.js";
import { formatNumber } from "../lib/format.js";
import { setFilter, useSearchFields } from "../lib/location.js";
import { countsInOrder, STATE_LABELS } from "../lib/states.js";
import { instanceName } from "../lib/urls.js";
import { useSelector } from "./selection.js";

const PAGE = 100;
/** A million rows of this height stay below the 33 million pixels that Chromium can scroll. */
const ROW_HEIGHT = 32;

interface RowsProps {
  runId: string;
  taskId: string;
  state: TaskState | undefined;
  count: number;
}

function InstanceRow({ runId, instance }: { runId: string; instance: Instance }): ReactNode {
  const { id, mapIndex, state, label, error, reason, attempts, startedAt, endedAt } = instance;
  return (
    <Link className="instance row" href={useSelector().href({ runId, taskId: id, map: mapIndex.join(".") })}>
      <StateIcon state={state} />
      <span className="mono muted">{instanceName("", mapIndex) || "all"}</span>
      {label && <Clipped className="name" text={label} />}
      <Clipped className="muted instance-note" text={error?.message ?? reason?.text} />
      <StaleTag stale={instance.stale} />
      <CachedTag cached={instance.cached} />
      {attempts > 1 && <span className="tag">{attempts} attempts</span>}
      <Duration from={startedAt} to={endedAt} />
    </Link>
  );
}

/** Reads only the pages that are in sight, so the scroll bar can jump anywhere. */
function Rows({ runId, taskId, state, count }: RowsProps): ReactNode {
  const scroller = useRef<HTMLDivElement>(null);
  const virtualizer = useVirtualizer({
    count,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 10,
  });
  const rows = virtualizer.getVirtualItems();
  const offsets = [...new Set(rows.map(({ index }) => index - (index % PAGE)))];
  const pages = useQueries({
    queries: offsets.map((offset) => apiQuery("listInstances", { runId, taskId, state, offset, limit: PAGE })),
  });
  const failed = pages.find((page) => page.error && !page.data);
  return (
    <div ref={scroller} className="scroll">
      {failed && <Failure error={failed.error!} retry={failed.refetch} />}
      <ol
        className="virtual"
        aria-label="Instances"
        hidden={failed !== undefined}
        style={{ height: virtualizer.getTotalSize() }}
      >
        {rows.map(({ index, start }) => {
          const instance = pages[offsets.indexOf(index - (index % PAGE))]?.data?.items[index % PAGE];
          return (
            <li key={index} aria-posinset={index + 1} aria-setsize={count} style={{ top: start, height: ROW_HEIGHT }}>
              {instance && <InstanceRow runId={runId} instance={instance} />}
            </li>
          );
        })}
      </ol>
    </div>
  );
}

function Found({ runId, taskId, state, label }: Omit<RowsProps, "count"> & { label: string }): ReactNode {
  const found = usePages("listInstances", { runId, taskId, state, label }, { gcTime: 0 });
  return (
    <Loaded query={found}>
      {(instances) =>
        instances.length === 0 ? (
          <NoMatches things="labels" />
        ) : (
          <div className="scroll">
            <ol aria-label="Instances">
              {instances.map((instance) => (
                <li key={instance.mapIndex.join()} style={{ height: ROW_HEIGHT }}>
                  <InstanceRow runId={runId} instance={instance} />
                </li>
              ))}
            </ol>
            {found.partial && (
              <p className="padded">
                <Button onClick={found.more}>Show more</Button>
              </p>
            )}
          </div>
        )
      }
    </Loaded>
  );
}

/** The state that the list of a mapped task's instances is limited to, if any, and how many it then has. */
export function useStateFilter({ counts, total }: TaskSummary): [TaskState | undefined, number] {
  const { only } = useSearchFields();
  return countsInOrder(counts).find(([state]) => state === only) ?? [undefined, total];
}

/** The instances of a mapped task with a search of their labels and a filter for each state that they are in. */
export function InstanceList({ runId, summary }: { runId: string; summary: TaskSummary }): ReactNode {
  const { label } = useSearchFields();
  const counts = countsInOrder(summary.counts);
  const [state, count] = useStateFilter(summary);
  if (summary.total === 0) {
    return (
      <Empty icon={Layers} title="No instances">
        The list that this task is mapped over is empty, or not known yet.
      </Empty>
    );
  }
  return (
    <>
      <div className="toolbar">
        <TextFilter name="label" label="Search labels" />
        {counts.map(([each, count]) => (
          <Button
            key={each}
            className="compact filter"
            aria-pressed={each === state}
            onClick={() => setFilter("only", each === state ? undefined : each)}
          >
            <span aria-hidden className="row">
              <StateIcon state={each} />
            </span>
            {formatNumber(count)} {STATE_LABELS[each].toLowerCase()}
          </Button>
        ))}
      </div>
      {label ? (
        <Found runId={runId} taskId={summary.id} state={state} label={label} />
      ) : (
        <Rows key={state} runId={runId} taskId={summary.id} state={state} count={count} />
      )}
    </>
  );
}
