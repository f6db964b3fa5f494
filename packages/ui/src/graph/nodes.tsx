import type { TaskSummary } from "@taskflow/server/api/types";
import type { Node, NodeProps } from "@xyflow/react";
import { createContext, use, type ReactNode } from "react";
import { Link } from "wouter";
import { StaleTag, StateBar, StateIcon } from "../components/state.js";
import { WorkTime } from "../components/time.js";
import { formatNumber, plural } from "../lib/format.js";
import { leadingState, STATE_LABELS, sumCounts } from "../lib/states.js";
import { GroupToggle, NodeName, type Folding } from "../tasks/folding.js";
import { kindText } from "../tasks/kinds.js";
import { useSelector } from "../tasks/selection.js";
import { idsWithin, type TreeNode } from "../tasks/tree.js";

/** What nodes show. It is apart from their data, so that a change of state costs no new layout. */
export const NodeContext = createContext<
  { runId: string | undefined; summaries: ReadonlyMap<string, TaskSummary>; folding: Folding } | undefined
>(undefined);

export type GraphNode = Node<{ node: TreeNode }>;

function Progress({ summary }: { summary: TaskSummary }): ReactNode {
  const { mapped, total, counts, state, startedAt } = summary;
  if (mapped && total > 0 && startedAt) {
    return (
      <>
        <span className="number">
          {formatNumber(counts.success ?? 0)}/{formatNumber(total)}
        </span>
        {summary.cached && <span className="clip">{formatNumber(summary.cached)} cached</span>}
        <StateBar counts={counts} />
      </>
    );
  }
  return (
    <>
      <span className="clip">{summary.cached ? "Cached" : STATE_LABELS[state]}</span>
      <StaleTag stale={summary.stale} />
      {startedAt && (
        <span className="push">
          <WorkTime task={summary} />
        </span>
      )}
    </>
  );
}

function TaskNode({ data: { node } }: NodeProps<GraphNode>): ReactNode {
  const { runId, summaries } = use(NodeContext)!;
  const { selection, href } = useSelector();
  const summary = summaries.get(node.id);
  const kind = kindText(node.task!);
  return (
    <Link
      className="node"
      href={href({ runId: summary && runId, taskId: node.id })}
      title={node.id}
      draggable={false}
      data-state={summary?.state}
      data-stacked={node.task!.depth > 0}
      aria-current={selection?.taskId === node.id}
    >
      {summary && <StateIcon state={summary.state} />}
      <span className="lines">
        <span className="row node-name">
          <NodeName node={node} />
        </span>
        <span className="row node-note">{summary ? <Progress summary={summary} /> : (kind ?? "task")}</span>
      </span>
      {summary && kind && <span className="node-kind">{kind}</span>}
    </Link>
  );
}

function GroupNode({ data: { node } }: NodeProps<GraphNode>): ReactNode {
  const { summaries, folding } = use(NodeContext)!;
  if (folding.open.has(node.id))
    return (
      <div className="node-frame">
        <GroupToggle node={node} folding={folding} />
      </div>
    );
  const counts = sumCounts(idsWithin(node).map((id) => summaries.get(id)?.counts ?? {}));
  const state = leadingState(counts);
  return (
    <div className="node node-folded" data-state={state}>
      {state && <StateIcon state={state} />}
      <span className="lines">
        <GroupToggle node={node} folding={folding} />
        <span className="row node-note">
          {plural(node.taskIds.length, "task")}
          {state && <StateBar counts={counts} />}
        </span>
      </span>
    </div>
  );
}

export const NODE_TYPES = { task: TaskNode, tasks: GroupNode };
