import type { GridRun, StateCounts } from "@taskflow/server/api/types";
import { useVirtualizer } from "@tanstack/react-virtual";
import {
  memo,
  useEffect,
  useRef,
  useState,
  type CSSProperties,
  type KeyboardEvent,
  type MouseEvent,
  type ReactNode,
} from "react";
import { StateBar, StateIcon } from "../components/state.js";
import { appPath, navigate, withPrefix } from "../lib/prefix.js";
import { useKeptScroll } from "../lib/returning.js";
import { describeCounts, leadingState, STATE_LABELS, sumCounts } from "../lib/states.js";
import { GroupToggle, NodeName, widestRow, type Folding } from "../tasks/folding.js";
import { useSelector, type Selector } from "../tasks/selection.js";
import { idsWithin, type TreeNode } from "../tasks/tree.js";
import { GridHeader, HEADER_HEIGHT } from "./header.js";

const ROW_HEIGHT = 28;
const MOVES: Record<string, [rows: number, columns: number]> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  PageUp: [-20, 0],
  PageDown: [20, 0],
  Home: [-Infinity, 0],
  End: [Infinity, 0],
};

/** Row -1 is the runs' header, and column -1 the tasks' names. */
const cellId = (row: number, column: number): string => `cell_${row}_${column}`;

function countsOf(run: GridRun, taskId: string): StateCounts {
  if (Object.hasOwn(run.counts, taskId)) return run.counts[taskId]!;
  return Object.hasOwn(run.states, taskId) ? { [run.states[taskId]!]: 1 } : {};
}

/** The id that a task of the current build has in a run, which may be from before it was renamed. */
const idIn = ({ formerIds = {} }: GridRun, taskId: string): string =>
  Object.hasOwn(formerIds, taskId) ? formerIds[taskId]! : taskId;

interface RowProps {
  node: TreeNode;
  row: number;
  runs: GridRun[];
  folding: Folding;
  selector: Selector;
  /** The column of the keyboard's cell, if that is in this row. */
  activeColumn?: number | undefined;
}

function Cell({ node, run, folding, selector }: Omit<RowProps, "row" | "runs"> & { run: GridRun }): ReactNode {
  const counts = sumCounts(idsWithin(node).map((id) => countsOf(run, id)));
  // The run's own build says whether this id was a task.
  const wasTask = Object.hasOwn(run.states, node.id);
  const state = wasTask ? run.states[node.id] : leadingState(counts);
  if (!state) return null;
  const many = !wasTask || Object.hasOwn(run.counts, node.id);
  const stale = run.staleTasks && idsWithin(node).some((id) => run.staleTasks!.includes(id));
  const title = `${node.id}: ${many ? describeCounts(counts) : STATE_LABELS[state]}${stale ? ", stale" : ""}`;
  const content = (
    <>
      <StateIcon state={state} stale={stale} />
      {many && <StateBar counts={counts} />}
    </>
  );
  if (!wasTask)
    return (
      <button type="button" tabIndex={-1} title={title} aria-label={title} onClick={() => folding.toggle(node.id)}>
        {content}
      </button>
    );
  return (
    <a
      href={withPrefix(selector.href({ runId: run.runId, taskId: idIn(run, node.id) }))}
      tabIndex={-1}
      title={title}
      aria-label={title}
    >
      {content}
    </a>
  );
}

const Row = memo(function Row({ runs, row, activeColumn, ...props }: RowProps): ReactNode {
  const { node, folding, selector } = props;
  const { selection } = selector;
  const selected = selection?.taskId === node.id;
  return (
    <div
      className="grid-row"
      role="row"
      aria-rowindex={row + 2}
      data-selected={selected}
      style={{ top: row * ROW_HEIGHT, height: ROW_HEIGHT }}
    >
      <div
        id={cellId(row, -1)}
        className="grid-name"
        role="rowheader"
        data-active={activeColumn === -1}
        style={{ "--depth": node.depth } as CSSProperties}
      >
        {node.task ? (
          <a href={withPrefix(selector.href({ taskId: node.id }))} tabIndex={-1}>
            <NodeName node={node} />
          </a>
        ) : (
          <GroupToggle node={node} folding={folding} tabIndex={-1} />
        )}
      </div>
      {runs.map((run, column) => (
        <div
          key={run.runId}
          id={cellId(row, column)}
          className="grid-cell"
          role="gridcell"
          data-active={activeColumn === column}
          data-column={run.runId === selection?.runId}
          aria-selected={run.runId === selection?.runId && selection.taskId === idIn(run, node.id)}
        >
          <Cell {...props} run={run} />
        </div>
      ))}
    </div>
  );
});

/** One handler for the thousands of links. */
function followLink(event: MouseEvent): void {
  const href = (event.target as Element).closest("a")?.getAttribute("href");
  if (!href || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  navigate(appPath(href));
}

interface GridProps {
  /** Latest logical date first. */
  runs: GridRun[];
  rows: TreeNode[];
  folding: Folding;
  corner: ReactNode;
}

/** Runs by tasks. It is one stop for the Tab key: the arrow keys move within it, and Enter opens a cell. */
export function Grid({ runs, rows, folding, corner }: GridProps): ReactNode {
  const selector = useSelector();
  const scroller = useRef<HTMLDivElement>(null);
  const virtualizer = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 6,
    scrollMargin: HEADER_HEIGHT,
    scrollPaddingStart: HEADER_HEIGHT,
  });
  const onScroll = useKeptScroll("Grid", scroller, rows.length);
  const selectedRow = rows.findIndex(({ id }) => id === selector.selection?.taskId);
  const selectedColumn = runs.findIndex(({ runId }) => runId === selector.selection?.runId);
  const [[row, column], setActive] = useState<[number, number]>([0, 0]);
  useEffect(() => {
    if (selectedRow < 0) return;
    setActive([selectedRow, selectedColumn]);
    virtualizer.scrollToIndex(selectedRow);
    // A new run moves the selected column, which is no reason to scroll.
  }, [selector.selection?.taskId, selector.selection?.runId]);
  useEffect(() => {
    // The first cell is active from the start, which is no reason to undo a restored scroll position.
    if (row === 0 && column === 0 && document.activeElement !== scroller.current) return;
    const cell = document.getElementById(cellId(row, column));
    cell?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [row, column]);

  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.target !== event.currentTarget) return;
    if (event.key === "Enter")
      document.getElementById(cellId(row, column))?.querySelector<HTMLElement>("a, button")?.click();
    const move = MOVES[event.key];
    if (!move) return;
    event.preventDefault();
    const to = Math.min(rows.length - 1, Math.max(event.key === "ArrowUp" ? -1 : 0, row + move[0]));
    setActive([to, Math.min(runs.length - 1, Math.max(to < 0 ? 0 : -1, column + move[1]))]);
    virtualizer.scrollToIndex(Math.max(0, to));
  };
  const style = {
    "--runs": runs.length,
    "--header": `${HEADER_HEIGHT}px`,
    "--longest": `${widestRow(rows)}px`,
  } as CSSProperties;
  return (
    <div
      ref={scroller}
      className="grid scroll"
      role="grid"
      aria-label="Runs by tasks"
      aria-rowcount={rows.length + 1}
      aria-activedescendant={cellId(row, column)}
      tabIndex={0}
      style={style}
      onScroll={onScroll}
      onKeyDown={onKeyDown}
      onClick={followLink}
    >
      <GridHeader
        runs={runs}
        corner={corner}
        cellId={(column) => cellId(-1, column)}
        activeColumn={row < 0 ? column : undefined}
      />
      <div className="virtual" role="rowgroup" style={{ height: rows.length * ROW_HEIGHT }}>
        {virtualizer.getVirtualItems().map(({ index }) => (
          <Row
            key={rows[index]!.id}
            node={rows[index]!}
            row={index}
            runs={runs}
            folding={folding}
            selector={selector}
            activeColumn={index === row ? column : undefined}
          />
        ))}
      </div>
    </div>
  );
}
