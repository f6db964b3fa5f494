import type { Graph } from "@taskflow/server/api/types";
import { ChevronRight, ChevronsDownUp, ChevronsUpDown } from "lucide-react";
import { useMemo, useState, type ReactNode } from "react";
import { IconButton } from "../components/controls.js";
import { textWidth } from "../lib/text-width.js";
import { buildTree, lineage, type Tree, type TreeNode } from "./tree.js";

/** A DAG with more tasks than this starts with its groups folded. */
const MOST_TASKS_UNFOLDED = 60;

/** Which groups of a DAG are unfolded. */
export interface Folding {
  tree: Tree;
  open: ReadonlySet<string>;
  toggle: (id: string) => void;
  setAll: (open: boolean) => void;
  hasGroups: boolean;
}

/** Keeps track of folded groups. The groups around `taskId` unfold when it is selected, unless the user folded them. */
export function useFolding(graph: Pick<Graph, "tasks" | "groups">, taskId: string | undefined): Folding {
  const tree = useMemo(() => buildTree(graph), [graph]);
  const [chosen, setChosen] = useState<ReadonlyMap<string, boolean>>(new Map());
  const byDefault = graph.tasks.length <= MOST_TASKS_UNFOLDED;
  const hiding = lineage(tree.byId.get(taskId ?? "")?.parent).filter(({ id }) => !byDefault && !chosen.has(id));
  if (hiding.length > 0) setChosen(new Map([...chosen, ...hiding.map(({ id }) => [id, true] as const)]));
  return useMemo(() => {
    const ids = graph.groups.map(({ id }) => id);
    const open = new Set(ids.filter((id) => chosen.get(id) ?? byDefault));
    return {
      tree,
      open,
      toggle: (id) => setChosen(new Map(chosen).set(id, !open.has(id))),
      setAll: (value) => setChosen(new Map(ids.map((id) => [id, value]))),
      hasGroups: ids.length > 0,
    };
  }, [graph, tree, chosen, byDefault]);
}

/** Folds or unfolds every group. */
export function FoldAll({ folding }: { folding: Folding }): ReactNode {
  if (!folding.hasGroups) return null;
  return (
    <>
      <IconButton icon={ChevronsUpDown} label="Unfold all groups" onClick={() => folding.setAll(true)} />
      <IconButton icon={ChevronsDownUp} label="Fold all groups" onClick={() => folding.setAll(false)} />
    </>
  );
}

const MAPPED_MARK_WIDTH = 20;
const INDENT = 14;

/** The pixels that `NodeName` takes. */
export function nameWidth({ label, mapped }: TreeNode): number {
  return textWidth(label) + (mapped ? MAPPED_MARK_WIDTH : 0);
}

/** The pixels that the widest of some indented names takes. */
export function widestRow(rows: readonly TreeNode[]): number {
  return rows.reduce((most, node) => Math.max(most, nameWidth(node) + node.depth * INDENT), 0);
}

/** A node's name, with `[ ]` if it is mapped. */
export function NodeName({ node }: { node: TreeNode }): ReactNode {
  return (
    <>
      <span className="clip" title={node.id}>
        {node.label}
      </span>
      {node.mapped && (
        <span className="mapped-mark" title="Mapped">
          [ ]
        </span>
      )}
    </>
  );
}

/** A group's name, which folds and unfolds it. */
export function GroupToggle({
  node,
  folding,
  tabIndex,
}: {
  node: TreeNode;
  folding: Folding;
  tabIndex?: number;
}): ReactNode {
  return (
    <button
      type="button"
      className="group-toggle"
      tabIndex={tabIndex}
      aria-expanded={folding.open.has(node.id)}
      onClick={() => folding.toggle(node.id)}
    >
      <ChevronRight />
      <NodeName node={node} />
    </button>
  );
}
