import { TaskflowError } from "@taskflow/sdk/errors";
import type { DagManifest, GroupManifest, TaskManifest } from "@taskflow/sdk/manifest";
import { suggest } from "@taskflow/sdk/suggest";

/** A task and its place in the graph. */
export interface TaskPlan {
  readonly id: string;
  /** Its position in `DagPlan.tasks`, which is after that of each upstream. */
  readonly index: number;
  readonly manifest: TaskManifest;
  /** How many numbers its instances' map indexes have. */
  readonly depth: number;
  /** The ids of the mapped groups around it, outermost first, then its own if it is mapped. */
  readonly levels: readonly string[];
  /** Whether a group around it is mapped. */
  readonly inMappedGroup: boolean;
  readonly upstream: readonly TaskPlan[];
  readonly downstream: readonly TaskPlan[];
}

/** A DAG, indexed once for all its runs. */
export interface DagPlan {
  readonly dag: DagManifest;
  /** Each after all its upstreams. */
  readonly tasks: readonly TaskPlan[];
  /** Throws a `not_found` error for an unknown id. */
  task(id: string): TaskPlan;
  find(id: string): TaskPlan | undefined;
  group(id: string): GroupManifest | undefined;
}

/** Indexes a DAG. Throws if its tasks or groups are out of order, which only a damaged manifest can be. */
export function planDag(dag: DagManifest): DagPlan {
  const groups = new Map<string, { manifest: GroupManifest; levels: readonly string[] }>();
  const tasks = new Map<string, TaskPlan & { downstream: TaskPlan[] }>();

  function earlier<T>(known: Map<string, T>, id: string, user: string): T {
    const found = known.get(id);
    if (found) return found;
    throw new TaskflowError(
      "invalid",
      `The manifest of DAG "${dag.id}" is damaged: "${user}" names "${id}", which is not listed before it. Build it again.`,
    );
  }

  function levelsOf({ id, map }: GroupManifest | TaskManifest, group: string | undefined): readonly string[] {
    const around = group === undefined ? [] : earlier(groups, group, id).levels;
    return map ? [...around, id] : around;
  }

  for (const manifest of dag.groups) groups.set(manifest.id, { manifest, levels: levelsOf(manifest, manifest.parent) });
  for (const manifest of dag.tasks) {
    const { id } = manifest;
    const levels = levelsOf(manifest, manifest.group);
    const upstream = manifest.upstream.map((other) => earlier(tasks, other, id));
    const inMappedGroup = levels.length > (manifest.map ? 1 : 0);
    const task = {
      id,
      index: tasks.size,
      manifest,
      depth: levels.length,
      levels,
      inMappedGroup,
      upstream,
      downstream: [],
    };
    for (const other of upstream) other.downstream.push(task);
    tasks.set(id, task);
  }

  return {
    dag,
    tasks: [...tasks.values()],
    task(id) {
      const task = tasks.get(id);
      if (task) return task;
      throw new TaskflowError("not_found", `DAG "${dag.id}" has no task "${id}". ${suggest(id, [...tasks.keys()])}`);
    },
    find: (id) => tasks.get(id),
    group: (id) => groups.get(id)?.manifest,
  };
}

/** How many outer levels of mapping two tasks have in common. An edge between them holds per item of those. */
export function sharedDepth(a: { levels: readonly string[] }, b: { levels: readonly string[] }): number {
  let depth = 0;
  while (depth < a.levels.length && a.levels[depth] === b.levels[depth]) depth++;
  return depth;
}

/** The tasks that can be reached from `from` in one direction, through tasks that `within` accepts. */
export function reach(
  from: Iterable<TaskPlan>,
  direction: "upstream" | "downstream",
  within: (task: TaskPlan) => boolean = () => true,
): Set<TaskPlan> {
  const found = new Set<TaskPlan>();
  const stack = [...from];
  for (let task = stack.pop(); task; task = stack.pop()) {
    for (const next of task[direction]) {
      if (found.has(next) || !within(next)) continue;
      found.add(next);
      stack.push(next);
    }
  }
  return found;
}
