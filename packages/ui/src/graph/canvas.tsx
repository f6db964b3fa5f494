import { Background, ReactFlow, ReactFlowProvider, useReactFlow, type NodeTypes } from "@xyflow/react";
import { Minus, Plus, Scan } from "lucide-react";
import { useEffect, useEffectEvent, useMemo, useRef, useState, type ReactNode, type RefObject } from "react";
import { IconButton } from "../components/controls.js";
import { nameWidth } from "../tasks/folding.js";
import type { TreeNode } from "../tasks/tree.js";
import { Edges } from "./edges.js";
import { layOut } from "./layout.js";
import type { GraphNode } from "./nodes.js";
import type { Shape } from "./shape.js";
import { frame, LEAST_ZOOM, READABLE_ZOOM, reveal } from "./viewport.js";
import "./graph.css";

interface CanvasProps {
  shape: Shape;
  nodeTypes: NodeTypes;
  /** Which of `nodeTypes` draws a node. */
  typeOf: (node: TreeNode) => string;
  /** The node that is brought into view, and whose edges are lit. */
  selected: string | undefined;
  /** The group whose folding has changed the shape. The canvas clears it. */
  toggled?: RefObject<string | undefined>;
  /** Beside the buttons that zoom. */
  tools?: ReactNode;
  /** What a solid edge means, and a dotted one. */
  legend: [solid: string, dotted: string];
}

function Drawing({ shape, nodeTypes, typeOf, selected, toggled, tools, legend }: CanvasProps): ReactNode {
  const layout = useMemo(() => layOut(shape, nameWidth), [shape]);
  const nodes = useMemo(
    () =>
      shape.nodes.map((node): GraphNode => {
        const { x, y, width, height } = layout.boxes.get(node.id)!;
        const zIndex = shape.open.has(node.id) ? node.depth - 1000 : 1;
        return {
          id: node.id,
          type: typeOf(node),
          position: { x, y },
          width,
          height,
          measured: { width, height },
          handles: [],
          zIndex,
          data: { node },
        };
      }),
    [shape, layout, typeOf],
  );

  const flow = useReactFlow();
  const element = useRef<HTMLDivElement>(null);
  const [ready, setReady] = useState(false);
  const shown = useRef<typeof layout>(undefined);
  const fit = (leastZoom: number): void =>
    void flow.setViewport(frame([...layout.boxes.values()], element.current!.getBoundingClientRect(), leastZoom));
  const look = useEffectEvent(() => {
    const size = element.current!.getBoundingClientRect();
    const before = shown.current?.boxes.get(toggled?.current ?? "");
    const after = layout.boxes.get(toggled?.current ?? selected ?? "");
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
    if (toggled) toggled.current = undefined;
  });
  useEffect(() => {
    if (ready) look();
  }, [ready, layout, selected]);

  return (
    <div ref={element} className="graph" data-ready={ready}>
      <ReactFlow
        nodes={nodes}
        nodeTypes={nodeTypes}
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
      <div className="graph-tools">
        <IconButton icon={Plus} label="Zoom in" onClick={() => void flow.zoomIn()} />
        <IconButton icon={Minus} label="Zoom out" onClick={() => void flow.zoomOut()} />
        <IconButton icon={Scan} label="Fit the graph" onClick={() => fit(LEAST_ZOOM)} />
        {tools}
      </div>
      <p className="graph-legend row muted small">
        <span className="key-data" />
        {legend[0]}
        <span className="key-order" />
        {legend[1]}
      </p>
    </div>
  );
}

/** Lays a shape out, and draws it on a canvas that pans and zooms. */
export function Canvas(props: CanvasProps): ReactNode {
  return (
    <ReactFlowProvider>
      <Drawing {...props} />
    </ReactFlowProvider>
  );
}
