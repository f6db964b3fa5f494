/** A DAG's structure and source code, from its build. */
import { maskCredentials } from "@taskflow/sdk/asset-names";
import type { SourcePosition } from "@taskflow/sdk/manifest";
import { nameInBuild } from "@taskflow/sdk/project-file";
import type { DagPlan, TaskPlan } from "../graph/plan.js";
import { listOf, readsOf } from "../graph/reads.js";
import type { Store } from "../store.js";
import { currentBuild } from "./current.js";
import type { Graph, GraphTask, Source, TaskDefinition } from "./shapes/dags.js";

function toGraphTask(plan: DagPlan, { id, manifest, depth, levels }: TaskPlan): GraphTask {
  const reads = readsOf([...manifest.args, ...levels.map((level) => listOf(plan, level)!)]).tasks;
  return {
    id,
    group: manifest.group ?? null,
    kind: manifest.kind,
    role: manifest.role ?? null,
    mapped: manifest.map !== undefined,
    depth,
    reads: manifest.upstream.filter((upstream) => reads.has(upstream)),
  };
}

/** A DAG's tasks, groups and edges in a build: by default the current one. */
export async function getGraph(store: Store, dagId: string, hash?: string): Promise<Graph> {
  const build = hash ?? (await currentBuild(store)).hash;
  const plan = await store.builds.plan(build, dagId);
  return {
    dagId,
    build,
    tasks: plan.tasks.map((task) => toGraphTask(plan, task)),
    groups: plan.dag.groups.map(({ id, parent, map }) => ({ id, parent: parent ?? null, mapped: map !== undefined })),
    edges: plan.tasks.flatMap(({ id, upstream }) => upstream.map((from): [string, string] => [from.id, id])),
  };
}

/** The lines at a position, as they were when the build was made. */
export async function readSource(store: Store, build: string, at: SourcePosition | undefined): Promise<Source | null> {
  if (!at) return null;
  const { file, line, endLine = line } = at;
  const content = await store.builds.file(build, nameInBuild("sources", file));
  if (!content) return null;
  const lines = new TextDecoder().decode(content).split(/\r?\n/);
  return { file, line, code: maskCredentials(lines.slice(line - 1, endLine).join("\n")) };
}

/** A task's options and source code in a build: by default the current one. */
export async function getTask(store: Store, dagId: string, taskId: string, hash?: string): Promise<TaskDefinition> {
  const build = hash ?? (await currentBuild(store)).hash;
  const plan = await store.builds.plan(build, dagId);
  const task = plan.task(taskId);
  const { manifest } = task;
  const { doc = null, ...options } = manifest.options;
  return {
    ...toGraphTask(plan, task),
    upstream: manifest.upstream,
    downstream: task.downstream.map(({ id }) => id),
    doc,
    options,
    callbacks: Object.keys(manifest.callbacks ?? {}),
    policy: manifest.policy ?? [],
    otherDag: "dagId" in manifest ? manifest.dagId : null,
    ...(manifest.kind === "waitFor" && manifest.connection && { connection: manifest.connection }),
    form: (manifest.kind === "approval" && manifest.form) || null,
    source: await readSource(store, build, manifest.source),
  };
}
