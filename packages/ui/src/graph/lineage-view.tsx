import type { Lineage } from "@taskflow/server/api/types";
import type { NodeProps } from "@xyflow/react";
import { Boxes, Workflow } from "lucide-react";
import { useMemo, type ReactNode } from "react";
import { Link } from "wouter";
import { useSearchFields } from "../lib/location.js";
import { assetUrl, dagUrl } from "../lib/urls.js";
import type { TreeNode } from "../tasks/tree.js";
import { Canvas } from "./canvas.js";
import type { GraphNode } from "./nodes.js";
import { columnsOf, type Shape } from "./shape.js";

function LineageNode({ type, data: { node } }: NodeProps<GraphNode>): ReactNode {
  const { uri } = useSearchFields();
  const isAsset = type === "asset";
  return (
    <Link
      className={isAsset ? "node node-asset" : "node"}
      href={(isAsset ? assetUrl : dagUrl)(node.label)}
      title={node.label}
      draggable={false}
      aria-current={isAsset && node.label === uri}
    >
      {isAsset ? <Boxes /> : <Workflow />}
      <span className="lines">
        <span className="node-name clip">{node.label}</span>
        <span className="node-note">{isAsset ? "asset" : "DAG"}</span>
      </span>
    </Link>
  );
}

const NODE_TYPES = { asset: LineageNode, dag: LineageNode };
const typeOf = ({ id }: TreeNode): string => id.split(":", 1)[0]!;

function shapeOf(lineage: Lineage): Shape {
  const plain = { parent: undefined, depth: 0, task: undefined, mapped: false, children: [], taskIds: [] };
  const nodes = lineage.nodes.map(({ id, name }): TreeNode => ({ ...plain, id, label: name }));
  const edges = lineage.edges.map(({ from, to, kind }) => ({ from, to, data: kind !== "inlet" }));
  return {
    roots: nodes,
    nodes,
    open: new Set(),
    edges,
    columns: columnsOf(
      nodes.map(({ id }) => id),
      edges,
    ),
  };
}

/** DAGs and assets, with how they update, start and read one another. The asset `uri` stands out. */
export function LineageView({ lineage, uri }: { lineage: Lineage; uri: string | undefined }): ReactNode {
  const shape = useMemo(() => shapeOf(lineage), [lineage]);
  return (
    <Canvas
      shape={shape}
      nodeTypes={NODE_TYPES}
      typeOf={typeOf}
      selected={uri && `asset:${uri}`}
      legend={["Updates or starts", "Is read by"]}
    />
  );
}
