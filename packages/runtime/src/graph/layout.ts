/**
 * A DAG compiled for `Tables`, once for all its runs.
 *
 * A *level* is the run itself, a mapped group or a mapped task, and has a row per item. A *node* is a task or a mapped
 * group, and is decided once per row of its `scope`: all the items of a mapped task share their upstreams.
 */
import { encode } from "@taskflow/sdk/codec";
import type { Expr } from "@taskflow/sdk/manifest";
import type { TriggerRule } from "@taskflow/sdk/states";
import { groupIdsFrom, type LimitedGroup, limitedGroupsOf } from "./limited-groups.js";
import { type DagPlan, reach, sharedDepth, type TaskPlan } from "./plan.js";
import { readsOf } from "./reads.js";
import { setupScopes } from "./setups.js";

/** The columns that a node has in each level down to its scope. In a mapped task's own level it has only `STATUS`. */
export const STATUS = 0;
/** How many rows of the next level have ended. */
export const ENDED = 1;
/** How many of its `upstream` links at this depth have ended. */
export const ARRIVED = 2;
/** How many of its other links at this depth have ended. */
export const RELEASED = 3;
const NODE_COLUMNS = 4;

export interface Level {
  readonly id: string;
  readonly index: number;
  readonly depth: number;
  /** From the run's level to this one. */
  readonly path: Level[];
  /** The ids along `path`, without the run's. */
  readonly levels: readonly string[];
  readonly map: Expr | undefined;
  /** Two columns of the parent level: where this level's rows start, and how many they are. */
  readonly column: number;
  /** Column 0 holds the parent's row. */
  width: number;
  /** The tasks inside it, at any depth. */
  readonly tasks: TaskNode[];
  /** The nodes whose scope it is. */
  readonly nodes: Node[];
  /** The instances that one row stands for. */
  weight: number;
}

/** `to` depends on the instances of `from` that are in the same row at `depth`. */
export interface Link {
  readonly kind: LinkKind;
  readonly from: TaskNode;
  readonly to: Node;
  readonly depth: number;
  /** For an `arm`: its key, as the `match` node stores it. */
  readonly key?: string | undefined;
}

/** The trigger rule judges `upstream` links. A node waits for all others to end, so no outcome depends on their order. */
export type LinkKind = "upstream" | "arm" | "branch" | "shortCircuit" | "setup" | "source" | "work";

interface NodeBase {
  readonly scope: Level;
  /** The level that it expands into, if it is mapped. */
  readonly own: Level | undefined;
  /** Its first column, by depth. */
  readonly columns: number[];
  readonly upstream: Link[];
  readonly holds: Link[];
  /** How many `upstream` links and `holds` it has, by depth. */
  readonly upstreamCounts: number[];
  readonly holdCounts: number[];
}

export interface GroupNode extends NodeBase {
  readonly task: undefined;
  readonly own: Level;
}

export interface TaskNode extends NodeBase {
  readonly task: TaskPlan;
  /** The level whose rows are its instances. */
  readonly home: Level;
  readonly rule: TriggerRule;
  /** The links from it, by depth. */
  readonly listeners: Link[][];
  /** Whether anything reads its results, which are dropped otherwise. */
  readonly keepsValues: boolean;
  /** Whether it is mapped over a list that is written in the DAG. */
  readonly literal: boolean;
}

export type Node = GroupNode | TaskNode;

export interface Layout {
  readonly root: Level;
  readonly levels: ReadonlyMap<string, Level>;
  readonly tasks: ReadonlyMap<string, TaskNode>;
}

const layouts = new WeakMap<DagPlan, Layout>();

export function layoutOf(plan: DagPlan): Layout {
  let layout = layouts.get(plan);
  if (!layout) layouts.set(plan, (layout = new LayoutBuilder(plan).build()));
  return layout;
}

export function isInGroup(plan: DagPlan, node: Node, groupId: string): boolean {
  return groupIdsFrom(plan, node.task ? node.task.manifest.group : node.own.id).includes(groupId);
}

class LayoutBuilder {
  readonly levels = new Map<string, Level>();
  readonly tasks = new Map<string, TaskNode>();
  readonly root = this.addLevel("", undefined, undefined);
  private readonly groups: GroupNode[] = [];

  constructor(private readonly plan: DagPlan) {}

  build(): Layout {
    const { dag } = this.plan;
    const exprs = [dag.result, ...dag.groups.map(({ map }) => map), ...dag.tasks.flatMap((t) => [t.map, ...t.args])];
    const read = readsOf(exprs.filter((expr) => expr !== undefined)).tasks;
    // Groups come first, so that they expand before anything that the same event wakes can read their items.
    for (const group of dag.groups) if (group.map) this.groupLevel(group.id);
    for (const task of this.plan.tasks) this.addTask(task, read.has(task.id));
    for (const node of this.groups) this.linkSources(node);
    for (const node of this.tasks.values()) {
      for (const upstream of node.task.upstream) this.link("upstream", upstream, node);
      this.linkChoice(node);
      this.linkSources(node);
    }
    this.linkSetups();
    for (const group of limitedGroupsOf(this.plan).all) if (group.retries) this.linkRetries(group);
    return { root: this.root, levels: this.levels, tasks: this.tasks };
  }

  private addLevel(id: string, map: Expr | undefined, parent: Level | undefined): Level {
    const path = [...(parent?.path ?? [])];
    const level: Level = {
      id,
      index: this.levels.size,
      depth: path.length,
      path,
      levels: parent ? [...parent.levels, id] : [],
      map,
      column: parent ? reserve(parent, 2) : 0,
      width: 1,
      tasks: [],
      nodes: [],
      weight: 0,
    };
    path.push(level);
    this.levels.set(id, level);
    return level;
  }

  /** The level of the innermost mapped group at or around a group. */
  private groupLevel(id: string | undefined): Level {
    const group = id === undefined ? undefined : this.plan.group(id);
    if (!group) return this.root;
    const known = this.levels.get(group.id);
    if (known) return known;
    const scope = this.groupLevel(group.parent);
    if (!group.map) return scope;
    const own = this.addLevel(group.id, group.map, scope);
    const node: GroupNode = Object.assign(nodeIn(scope), { task: undefined, own });
    scope.nodes.push(node);
    this.groups.push(node);
    return own;
  }

  private addTask(task: TaskPlan, read: boolean): void {
    const { map, kind, role, options, group } = task.manifest;
    const scope = this.groupLevel(group);
    const own = map && this.addLevel(task.id, map, scope);
    const home = own ?? scope;
    const reads = map && readsOf([map]);
    const node: TaskNode = Object.assign(nodeIn(scope), {
      task,
      own,
      home,
      rule: role === "teardown" ? "all_done_setup_success" : (options.triggerRule ?? "all_success"),
      listeners: home.path.map(() => []),
      keepsValues: read || kind === "branch" || kind === "match",
      literal: reads !== undefined && reads.tasks.size + reads.lists.size === 0,
    });
    if (own) node.columns.push(reserve(own, 1));
    for (const level of home.path) level.tasks.push(node);
    home.weight++;
    scope.nodes.push(node);
    this.tasks.set(task.id, node);
  }

  private link(kind: LinkKind, source: TaskPlan, target: Node | TaskPlan, key?: string): void {
    const from = this.tasks.get(source.id)!;
    const to = "scope" in target ? target : this.tasks.get(target.id)!;
    const depth = sharedDepth(source, to.scope);
    // A decision that is made per item of a group binds only the tasks of that item.
    if ((kind === "branch" || kind === "shortCircuit") && depth < from.scope.depth) return;
    const link = { kind, from, to, depth, key };
    from.listeners[depth]!.push(link);
    (kind === "upstream" ? to.upstream : to.holds).push(link);
    (kind === "upstream" ? to.upstreamCounts : to.holdCounts)[depth]!++;
  }

  private linkChoice({ task, scope }: TaskNode): void {
    const { manifest } = task;
    if (manifest.kind === "match") {
      for (const [key, ids] of manifest.arms) this.linkArm(task, scope, encode(key), new Set(ids));
    } else if (manifest.kind === "branch" || manifest.kind === "shortCircuit") {
      const far = manifest.kind === "shortCircuit" && manifest.ignoreTriggerRules;
      for (const next of far ? reach([task], "downstream") : task.downstream) {
        const spared =
          next.manifest.role === "teardown" &&
          (manifest.kind === "shortCircuit" || next.upstream.some((other) => other.manifest.role === "setup"));
        if (!spared) this.link(manifest.kind, task, next);
      }
    }
  }

  private linkArm(match: TaskPlan, scope: Level, key: string, ids: Set<string>): void {
    const inner = new Set<Level | undefined>();
    for (const id of ids) {
      this.link("arm", match, this.plan.task(id), key);
      inner.add(this.tasks.get(id)!.scope.path[scope.depth + 1]);
    }
    inner.delete(undefined);
    if (inner.size === 0) return;
    for (const group of this.groups) if (inner.has(group.own)) this.link("arm", match, group, key);
  }

  private linkSources(node: Node): void {
    if (!node.own?.map) return;
    const { tasks, lists } = readsOf([node.own.map]);
    for (const id of tasks) this.link("source", this.plan.task(id), node);
    for (const id of lists) {
      // A group's result has its length only once the group has expanded.
      const level = this.levels.get(id);
      if (!level || node.scope.path.includes(level)) continue;
      for (const inside of level.tasks) if (!tasks.has(inside.task.id)) this.link("work", inside.task, node);
    }
  }

  /** A group may yet run again until all its tasks have ended, so whatever follows any of them waits for all. */
  private linkRetries({ id, tasks }: LimitedGroup): void {
    const links = [...tasks].flatMap((task) => this.tasks.get(task.id)!.listeners.flat());
    for (const node of new Set(links.map(({ to }) => to)))
      if (!isInGroup(this.plan, node, id)) for (const task of tasks) this.link("work", task, node);
  }

  private linkSetups(): void {
    for (const { setup, teardowns, tasks } of setupScopes(this.plan)) {
      const children = new Set(setup.downstream);
      for (const task of tasks) {
        const exempt = task.manifest.role === "teardown" || task.manifest.options.triggerRule === "always";
        if (!exempt && !children.has(task)) this.link("setup", setup, task);
      }
      // A failure ends the tasks after it at once, while their other upstreams may still be using the resource.
      for (const teardown of teardowns) {
        for (const task of reach([teardown], "upstream", (task) => tasks.has(task))) this.link("work", task, teardown);
      }
    }
  }
}

/** Extend it with `Object.assign`: V8 reads the fields of objects made by a spread several times more slowly. */
function nodeIn(scope: Level): Omit<NodeBase, "own"> {
  return {
    scope,
    columns: scope.path.map((level) => reserve(level, NODE_COLUMNS)),
    upstream: [],
    holds: [],
    upstreamCounts: scope.path.map(() => 0),
    holdCounts: scope.path.map(() => 0),
  };
}

function reserve(level: Level, columns: number): number {
  level.width += columns;
  return level.width - columns;
}
