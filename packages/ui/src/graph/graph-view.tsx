import type { Graph } from "@taskflow/server/api/types";
import { Background, ReactFlow, ReactFlowProvider, useReactFlow } from "@xyflow/react";
import { Minus, Plus, Scan } from "lucide-react";
import { useEffect, useEffectEvent, useMemo, useRef, useState, type ReactNode } from "react";
import { useApi } from "../api/queries.js";
import { IconButton } from "../components/controls.js";
import { FoldAll, nameWidth, useFolding } from "../tasks/folding.js";
import { useSelector } from "../tasks/selection.js";
import { Edges } from "./edges.js";
import { layOut } from "./layout.js";
import { NODE_TYPES, NodeContext, type GraphNode } from "./nodes.js";
import { shapeOf } from "./shape.js";
import { frame, LEAST_ZOOM, READABLE_ZOOM, reveal } from "./viewport.js";
import "./graph.css";

interface GraphViewProps {
  graph: Graph;
  /** The run whose states the nodes show. */
  runId: string | undefined;
}

function Canvas({ graph, runId }: GraphViewProps): ReactNode {
  const selected = useSelector().selection?.taskId;
  const folding = useFolding(graph, selected);
  const shape = useMemo(() => shapeOf(graph, folding.tree, folding.open), [graph, folding]);
  const layout = useMemo(() => layOut(shape, nameWidth), [shape]);
  const nodes = useMemo(
    () =>
      shape.nodes.map((node): GraphNode => {
        const { x, y, width, height } = layout.boxes.get(node.id)!;
        const zIndex = shape.open.has(node.id) ? node.depth - 1000 : 1;
        return {
          id: node.id,
          type: node.task ? "task" : "tasks",
          position: { x, y },
          width,
          height,
          measured: { width, height },
          handles: [],
          zIndex,
          data: { node },
        };
      }),
    [shape, layout],
  );
  const tasks = useApi("listRunTasks", { runId: runId! }, { enabled: runId !== undefined }).data;
  const summaries = useMemo(() => new Map(tasks?.items.map((task) => [task.id, task])), [tasks]);

  const flow = useReactFlow();
  const element = useRef<HTMLDivElement>(null);
  const [ready, setReady] = useState(false);
  const toggled = useRef<string>(undefined);
  const shown = useRef<typeof layout>(undefined);
  const fit = (leastZoom: number): void =>
    void flow.setViewport(frame([...layout.boxes.values()], element.current!.getBoundingClientRect(), leastZoom));
  const look = useEffectEvent(() => {
    const size = element.current!.getBoundingClientRect();
    const before = shown.current?.boxes.get(toggled.current ?? "");
    const after = layout.boxes.get(toggled.current ?? selected ?? "");
    let viewport = flow.getViewport();
    // A group that is folded or unfolded stays under the pointer.
    if (before && after)
      viewport = {
        ...viewport,
        x: viewport.x + (before.x - after.x) * viewport.zoom,
        y: viewport.y + (before.y - after.y) * viewport.zoom,
      };
    else if (shown.current !== layout) viewport = frame([...layout.boxes.values()], size, READABLE_ZOOM);
    void flow.setViewport(after && !before ? reveal(viewport, after, size) : viewport);
    shown.current = layout;
    toggled.current = undefined;
  });
  useEffect(() => {
    if (ready) look();
  }, [ready, layout, selected]);

  const context = useMemo(() => {
    const toggle = (id: string): void => {
      toggled.current = id;
      folding.toggle(id);
    };
    return { runId, summaries, folding: { ...folding, toggle } };
  }, [runId, summaries, folding]);
  return (
    <div ref={element} className="graph" data-ready={ready}>
      <NodeContext value={context}>
        <ReactFlow
          nodes={nodes}
          nodeTypes={NODE_TYPES}
          onInit={() => setReady(true)}
          onlyRenderVisibleElements
          nodesDraggable={false}
          nodesConnectable={false}
          nodesFocusable={false}
          elementsSelectable={false}
          zIndexMode="manual"
          zoomOnDoubleClick={false}
          panOnScroll
          minZoom={LEAST_ZOOM}
          maxZoom={1.5}
          deleteKeyCode={null}
          panActivationKeyCode={null}
        >
          <Background gap={20} />
          <Edges edges={shape.edges} layout={layout} selected={selected} />
        </ReactFlow>
      </NodeContext>
      <div className="graph-tools">
        <IconButton icon={Plus} label="Zoom in" onClick={() => void flow.zoomIn()} />
        <IconButton icon={Minus} label="Zoom out" onClick={() => void flow.zoomOut()} />
        <IconButton icon={Scan} label="Fit the graph" onClick={() => fit(LEAST_ZOOM)} />
        <FoldAll folding={folding} />
      </div>
      <p className="graph-legend row muted small">
        <span className="key-data" />
        Data
        <span className="key-order" />
        Order only
      </p>
    </div>
  );
}

/** A DAG's tasks, groups and edges, on a canvas that pans and zooms. */
export function GraphView(props: GraphViewProps): ReactNode {
  return (
    <ReactFlowProvider>
      <Canvas {...props} />
    </ReactFlowProvider>
  );
}
