/** The graph while wiring runs: a tree of scopes and tasks, and edges that may start or end at a whole scope. */
import type { CallbackSource, Expr, GroupManifest, SourcePosition, TaskManifest } from "../manifest.js";
import { CALLBACK_NAMES } from "../states.js";
import type { TaskLayer } from "./settings.js";

/** Options with their callbacks traced to the decorator that holds them. */
export type Resolved = Pick<TaskManifest, "options" | "callbacks">;

export interface TaskVertex {
  type: "task";
  parent: ScopeVertex;
  manifest: TaskManifest;
  /** The call that made it. */
  position: SourcePosition | undefined;
}

/** A group, or a part of the wiring with no id of its own: the DAG, a `match`, one of its arms or a helper method. */
export interface ScopeVertex {
  type: "scope";
  parent: ScopeVertex | undefined;
  depth: number;
  children: Vertex[];
  /** The innermost group: this scope's own, or one around it. */
  group: GroupManifest | undefined;
  /** What goes before the ids inside. */
  prefix: string;
  defaults: Resolved;
}

export type Vertex = TaskVertex | ScopeVertex;

export interface Edge {
  from: Vertex;
  to: Vertex;
  position: SourcePosition | undefined;
}

/** What a mapped task or group is mapped over, and the argument that each instance gets. */
export interface Mapping {
  list: Expr;
  argument(item: Expr): unknown;
}

/** `weaker`, with the options of `layer` laid over it. `source` says where the layer's callbacks are. */
export function layOver(weaker: Resolved, layer: TaskLayer, source?: CallbackSource): Resolved {
  const options: TaskLayer = { ...weaker.options, ...layer };
  if (weaker.options.params && layer.params) options.params = { ...weaker.options.params, ...layer.params };
  if (layer.pools) for (const name of ["pool", "poolSlots"] as const) if (!layer[name]) delete options[name];
  if (layer.pool && !layer.pools) delete options.pools;
  let { callbacks } = weaker;
  for (const name of CALLBACK_NAMES) {
    if (!layer[name]) continue;
    delete options[name];
    const hidden = callbacks?.[name];
    callbacks = { ...callbacks, [name]: hidden ? [source, hidden].flat() : source };
  }
  return callbacks ? { options, callbacks } : { options };
}

/** The tasks in a vertex, at any depth, in the order in which they were made. */
export function tasksIn(vertex: Vertex): TaskVertex[] {
  return vertex.type === "task" ? [vertex] : vertex.children.flatMap(tasksIn);
}
