import type { Graph } from "@taskflow/server/api/types";
import { useMemo, useRef, type ReactNode } from "react";
import { useApi } from "../api/queries.js";
import { FoldAll, useFolding } from "../tasks/folding.js";
import { useSelector } from "../tasks/selection.js";
import type { TreeNode } from "../tasks/tree.js";
import { Canvas } from "./canvas.js";
import { NODE_TYPES, NodeContext } from "./nodes.js";
import { shapeOf } from "./shape.js";

interface GraphViewProps {
  graph: Graph;
  /** The run whose states the nodes show. */
  runId: string | undefined;
}

const typeOf = (node: TreeNode): string => (node.task ? "task" : "tasks");

/** A DAG's tasks, groups and edges. */
export function GraphView({ graph, runId }: GraphViewProps): ReactNode {
  const selected = useSelector().selection?.taskId;
  const folding = useFolding(graph, selected);
  const shape = useMemo(() => shapeOf(graph, folding.tree, folding.open), [graph, folding]);
  const tasks = useApi("listRunTasks", { runId: runId! }, { enabled: runId !== undefined }).data;
  const summaries = useMemo(() => new Map(tasks?.items.map((task) => [task.id, task])), [tasks]);
  const toggled = useRef<string>(undefined);
  const context = useMemo(() => {
    const toggle = (id: string): void => {
      toggled.current = id;
      folding.toggle(id);
    };
    return { runId, summaries, folding: { ...folding, toggle } };
  }, [runId, summaries, folding]);
  return (
    <NodeContext value={context}>
      <Canvas
        shape={shape}
        nodeTypes={NODE_TYPES}
        typeOf={typeOf}
        selected={selected}
        toggled={toggled}
        tools={<FoldAll folding={folding} />}
        legend={["Data", "Order only"]}
      />
    </NodeContext>
  );
}
