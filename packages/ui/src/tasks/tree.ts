import type { Graph, GraphTask } from "@taskflow/server/api/types";

/** A task, or a group with what it holds. */
export interface TreeNode {
  id: string;
  /** The id without the prefix of its group. */
  label: string;
  parent: TreeNode | undefined;
  depth: number;
  /** Absent for a group. */
  task: GraphTask | undefined;
  mapped: boolean;
  children: TreeNode[];
  /** The task itself, or every task below the group. */
  taskIds: string[];
}

/** A DAG's groups and tasks, each group at the place of its first task. */
export interface Tree {
  roots: TreeNode[];
  byId: ReadonlyMap<string, TreeNode>;
}

/** Nests a graph's tasks in their groups. A group without tasks is left out. */
export function buildTree(graph: Pick<Graph, "tasks" | "groups">): Tree {
  const groups = new Map(graph.groups.map((group) => [group.id, group]));
  const roots: TreeNode[] = [];
  const byId = new Map<string, TreeNode>();
  function add(id: string, parentId: string | null, mapped: boolean, task?: GraphTask): TreeNode {
    const around = parentId === null ? undefined : groups.get(parentId)!;
    const parent = around && (byId.get(around.id) ?? add(around.id, around.parent, around.mapped));
    const label = parent && id.startsWith(`${parent.id}.`) ? id.slice(parent.id.length + 1) : id;
    const node = { id, label, parent, depth: parent ? parent.depth + 1 : 0, task, mapped, children: [], taskIds: [] };
    (parent?.children ?? roots).push(node);
    byId.set(id, node);
    return node;
  }
  for (const task of graph.tasks) {
    for (const node of lineage(add(task.id, task.group, task.mapped, task))) node.taskIds.push(task.id);
  }
  return { roots, byId };
}

/** A node and the groups around it, innermost first. */
export function lineage(node: TreeNode | undefined): TreeNode[] {
  return node ? [node, ...lineage(node.parent)] : [];
}

/** The nodes that no folded group hides, each group before what it holds. */
export function visibleNodes(nodes: TreeNode[], open: ReadonlySet<string>): TreeNode[] {
  return nodes.flatMap((node) => (open.has(node.id) ? [node, ...visibleNodes(node.children, open)] : [node]));
}

/** The ids of a node and of all below it. Those of groups count, since in an earlier build they may have named tasks. */
export function idsWithin(node: TreeNode): string[] {
  return [node.id, ...node.children.flatMap(idsWithin)];
}
