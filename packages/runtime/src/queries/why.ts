/** The chain of reasons behind a wait, a skip or a failure. */
import { isFinal, type MapIndex, type TaskState } from "@taskflow/sdk/states";
import { RESUMED } from "../graph/clearing.js";
import { awaitedBy } from "../graph/limited-groups.js";
import { AWAITS_PLACE, instanceName, parseMapKey } from "../graph/map-key.js";
import { maxActiveRunsOf } from "../graph/max-active-runs.js";
import { type DagPlan, sharedDepth, type TaskPlan } from "../graph/plan.js";
import { dagIdsOf, findDag, idsOf } from "../graph/renames.js";
import type { InstanceId, Reason } from "../graph/types.js";
import type { ErrorInfo } from "@taskflow/sdk/errors";
import { ofDag } from "../store/dag-history.js";
import { readPlaces } from "../store/group-places.js";
import { HELD_BY_PAUSE } from "../store/operations.js";
import { liveOwnerIds } from "../store/owners.js";
import type { Store } from "../store.js";
import type { RunRow } from "../store/rows.js";
import { finishReasons, InstanceReader } from "./instances.js";
import { RunLayout } from "./layout.js";
import { listHolders, listPoolUsage } from "./pools.js";
import { counted, STATE_WORDS } from "./reasons.js";
import { type NotedRow, openRun } from "./runs.js";
import { dagOfRun, type Scope } from "./scope.js";
import type { Instance, TaskSummary, Why, WhyStep } from "./shapes/runs.js";
import { parsed } from "./sql.js";
import { listRunTasks } from "./summaries.js";

const MOST_STEPS = 100;
/** Per list of holders, blockers or instances in one state. */
const MOST_NAMED = 5;
/** Below this depth, a chain of skips or failures jumps to where it began. */
const DEEPEST_LINK = 4;
const ACTIVE: readonly TaskState[] = ["failed", "queued", "waiting", "up_for_retry", "running"];

interface OpenRun {
  run: NotedRow;
  plan: DagPlan;
  reader: InstanceReader;
  summaries: TaskSummary[];
}

/** Explains a run, a task or one of its instances. */
export async function why(
  store: Store,
  runId: string,
  taskId?: string,
  mapIndex: MapIndex = [],
  scope: Scope = {},
): Promise<Why> {
  const explanation = new Explanation(store, scope);
  const open = await explanation.open(runId);
  if (taskId === undefined) await explanation.run(open, 0);
  else await explanation.task(open, open.plan.task(taskId), mapIndex, 0);
  return { runId, dagId: open.run.dag_id, state: open.run.state, steps: explanation.steps };
}

function causeOf(instance: Instance): InstanceId | undefined {
  const reason = instance.reason as Reason | null;
  return reason && "cause" in reason ? reason.cause : undefined;
}

function describeStale({ state, resumeFirst = [] }: NotedRow, own: TaskState, isMarked: boolean): string {
  const first =
    resumeFirst.length > 0
      ? ` First resume what the run waits for, which is stale too: ${resumeFirst.join(", ")}.`
      : "";
  const when = state === "success" || RESUMED.includes(own) ? "" : ", once the run has succeeded";
  if (isMarked && own !== "failed")
    return `It is stale: it pushed values from a result that has been replaced since. A clear computes them again. A resume drops them${when}, and keeps the mark.${first}`;
  return `It is stale: it read a result that has been replaced since. A resume computes it again${when}.${first}`;
}

function describeInstance(
  { id, mapIndex, label, state, attempts, error, reason, stale }: Instance,
  run: NotedRow,
): string {
  const name = instanceName(id, mapIndex) + (label === null ? "" : ` (${label})`);
  const attempt = attempts > 1 && (state === "failed" || state === "running") ? ` on attempt ${attempts}` : "";
  const thrown = error && state !== "success" && state !== "running" ? `${error.name}: ${error.message}` : undefined;
  return [
    `${name} ${STATE_WORDS[state]}${attempt}.`,
    reason?.text,
    thrown && stale && !/[.!?]$/.test(thrown) ? `${thrown}.` : thrown,
    stale && describeStale(run, state, reason?.type === "marked"),
  ]
    .filter(Boolean)
    .join(" ");
}

class Explanation {
  readonly steps: WhyStep[] = [];
  private readonly runs = new Map<string, OpenRun>();
  /** What has been followed already, which also ends a cycle of runs that wait for each other. */
  private readonly followed = new Set<string>();

  constructor(
    private readonly store: Store,
    private readonly scope: Scope,
  ) {}

  async open(runId: string): Promise<OpenRun> {
    if (!this.runs.has(runId)) {
      const { db } = this.store;
      const { run, plan } = await openRun(this.store, runId);
      const reader = new InstanceReader(db, await RunLayout.of(db, runId));
      this.runs.set(runId, { run, plan, reader, summaries: await listRunTasks(this.store, runId) });
    }
    return this.runs.get(runId)!;
  }

  private add(depth: number, about: Omit<WhyStep, "depth" | "text">, text: string): void {
    const { runId, taskId, mapIndex, state } = about;
    if (!this.full) this.steps.push({ depth, runId, taskId, mapIndex, state, text });
  }

  private get full(): boolean {
    return this.steps.length >= MOST_STEPS;
  }

  private isNew(...subject: unknown[]): boolean {
    const key = JSON.stringify(subject);
    return !this.full && !this.followed.has(key) && Boolean(this.followed.add(key));
  }

  async run(open: OpenRun, depth: number): Promise<void> {
    const { run, plan, summaries } = open;
    const about = { runId: run.run_id, taskId: null, mapIndex: [], state: run.state };
    const error = parsed<ErrorInfo>(run.error)?.message;
    const text = [`Run ${run.run_id} of DAG "${run.dag_id}" ${STATE_WORDS[run.state]}.`, error, await this.hold(open)];
    this.add(depth, about, text.filter(Boolean).join(" "));
    if (!this.isNew(run.run_id)) return;
    const active = summaries.filter(({ counts }) => ACTIVE.some((state) => counts[state]));
    const shown =
      active.length > 0 ? active : summaries.filter(({ counts, stale, cached }) => counts.skipped || stale || cached);
    for (const { id } of shown) if (!this.full) await this.task(open, plan.task(id), [], depth + 1);
  }

  /** What holds a whole run back. */
  private async hold({ run, plan }: OpenRun): Promise<string | undefined> {
    if (run.ended_at !== null) return undefined;
    if (run.stopping) return `It is winding down after a ${run.stopping === "timeout" ? "timeout" : "cancel"}.`;
    if (run.state === "queued") {
      const maxActiveRuns = maxActiveRunsOf(plan.dag, await this.store.builds.current());
      if (await this.store.db.get(`SELECT 1 FROM runs WHERE run_id = ? AND ${HELD_BY_PAUSE}`, [run.run_id]))
        return `The DAG is paused. It starts after \`taskflow dags unpause ${run.dag_id}\`.`;
      const [dag, ...dagIds] = await ofDag(this.store.db, run.dag_id);
      const sql = `SELECT run_id, backfill_id FROM runs WHERE ${dag} AND ended_at IS NULL AND state = 'running'`;
      const running = await this.store.db.all<RunRow>(sql, dagIds);
      const ids = running.slice(0, MOST_NAMED).map((other) => other.run_id);
      if (running.length >= maxActiveRuns) {
        return `The DAG is at its maxActiveRuns of ${maxActiveRuns}; running: ${ids.join(", ")}.`;
      }
      if (run.backfill_id !== null && running.some((other) => other.backfill_id === run.backfill_id)) {
        return "It waits for its turn in its backfill.";
      }
    }
    if ((await liveOwnerIds(this.store.db, this.store.project.home)).includes(run.owner ?? "")) return undefined;
    return `No scheduler is running it. Start \`taskflow serve\`, or run \`taskflow resume ${run.run_id}\`.`;
  }

  /** A task's instances at or below a map index. */
  async task(open: OpenRun, task: TaskPlan, mapIndex: MapIndex, depth: number): Promise<void> {
    const { reader, summaries, run } = open;
    if (reader.layout.length(task, mapIndex) === undefined || task.depth === 0) {
      return this.instance(open, (await reader.get(task, mapIndex)).instance, depth);
    }
    const { state, total, counts, cached } = summaries[task.index]!;
    if (mapIndex.length === 0) {
      const parts = Object.entries(counts).map(([each, count]) => `${count} ${each}`);
      if (cached) parts.push(`${cached} from the cache`);
      const text =
        total === 0 ? "was mapped over an empty list" : `has ${counted(total, "instance")}: ${parts.join(", ")}`;
      this.add(depth++, { runId: run.run_id, taskId: task.id, mapIndex, state }, `${task.id} ${text}.`);
    }
    const states = ACTIVE.some((each) => counts[each]) ? ACTIVE : (["upstream_failed", "pending", "skipped"] as const);
    const shown: TaskState[] = states.filter((candidate) => counts[candidate]);
    if (shown.length === 0 && task.manifest.options.cache) shown.push("success");
    for (const each of shown) {
      const limit = each === "failed" ? MOST_NAMED : 1;
      const { items } = await reader.list(task, { state: each, mapIndex, limit });
      for (const instance of items) await this.instance(open, instance, depth);
    }
  }

  private async instance(open: OpenRun, instance: Instance, depth: number): Promise<void> {
    await finishReasons(this.store, open.run.run_id, [instance]);
    const { id, mapIndex, state } = instance;
    const runId = open.run.run_id;
    const hold = state === "pending" || state === "queued" ? await this.hold(open) : undefined;
    const upstream = state === "pending" && open.run.state === "running" ? "It waits for what precedes it." : undefined;
    const allowed = state === "failed" && open.plan.task(id).manifest.options.allowFailure;
    const text = [describeInstance(instance, open.run), hold ?? upstream, allowed && "(It has allowFailure.)"]
      .filter(Boolean)
      .join(" ");
    this.add(depth, { runId, taskId: id, mapIndex, state }, text);
    if (!this.isNew(runId, id, mapIndex)) return;
    if (state === "pending") await this.blockers(open, open.plan.task(id), mapIndex, depth + 1);
    else if (instance.reason) await this.follow(open, instance, depth + 1);
  }

  /** The nearest upstreams that are under way, through those that are pending too. */
  private async blockers(open: OpenRun, task: TaskPlan, mapIndex: MapIndex, depth: number): Promise<void> {
    const pending = new Set([task]);
    const blockers = new Set<TaskPlan>();
    for (const each of pending) {
      for (const upstream of awaitedBy(open.plan, each)) {
        const states = Object.keys(open.summaries[upstream.index]!.counts) as TaskState[];
        if (states.some((state) => state !== "pending" && !isFinal(state))) blockers.add(upstream);
        else if (states.includes("pending")) pending.add(upstream);
      }
    }
    for (const blocker of [...blockers].slice(0, MOST_NAMED)) {
      await this.task(open, blocker, mapIndex.slice(0, sharedDepth(task, blocker)), depth);
    }
  }

  private async follow(open: OpenRun, instance: Instance, depth: number): Promise<void> {
    const reason = instance.reason as Reason;
    const dagId = open.run.dag_id;
    switch (reason.type) {
      case "trigger_rule":
      case "setup":
        return this.cause(open, instance, depth);
      case "pool": {
        const pool = (await listPoolUsage(this.store)).find(({ name }) => name === reason.pool);
        const usage = pool ? `has ${pool.used} of its ${counted(pool.slots, "slot")} in use` : "does not exist";
        const resize = pool && pool.slots >= reason.slots ? "" : ` Use \`taskflow pools set ${reason.pool} SLOTS\`.`;
        const about = { runId: open.run.run_id, taskId: instance.id, mapIndex: instance.mapIndex };
        this.add(depth, { ...about, state: instance.state }, `Pool "${reason.pool}" ${usage}.${resize}`);
        return this.holders({ pool: reason.pool }, depth + 1);
      }
      case "max_active":
      case "max_active_by": {
        if (reason.type === "max_active_by") await this.busyKeys(open, instance, reason.field, depth);
        const current = await this.store.builds.current();
        const present = findDag(current, dagId)?.tasks.find(({ options }) => options.formerly?.includes(instance.id));
        const taskIds = [...idsOf(open.plan, instance.id), ...(present ? [present.id] : [])];
        return this.holders({ dagIds: dagIdsOf(open.plan.dag, current), taskIds }, depth);
      }
      case "group_max_active":
        return this.places(open, reason.group, depth);
      case "max_active_tasks":
        return this.holders({ runId: open.run.run_id }, depth);
      case "depends_on_past":
        return reason.rerunId ? undefined : this.elsewhere(reason.runId, instance.id, depth);
      case "cached": {
        const { source } = reason;
        const text = source && `${instanceName(source.taskId, source.mapIndex)} computed it, in run ${source.runId}.`;
        return source && this.add(depth, { ...source, state: "success" }, text!);
      }
      case "triggered_run":
        return this.elsewhere(reason.runId, undefined, depth);
      case "other_dag":
        return reason.runId === undefined ? undefined : this.elsewhere(reason.runId, reason.task, depth);
      default:
        return undefined;
    }
  }

  private async cause(open: OpenRun, effect: Instance, depth: number): Promise<void> {
    for (let cause = causeOf(effect); cause;) {
      const task = open.plan.task(cause.taskId);
      if (cause.mapIndex.length < task.depth) return this.task(open, task, cause.mapIndex, depth);
      const { instance } = await open.reader.get(task, cause.mapIndex);
      cause = depth >= DEEPEST_LINK ? causeOf(instance) : undefined;
      if (!cause) return this.instance(open, instance, depth);
    }
  }

  private async holders(of: Parameters<typeof listHolders>[1], depth: number): Promise<void> {
    if (!this.isNew(of)) return;
    for (const holder of await listHolders(this.store.db, of, MOST_NAMED * 2)) {
      if (this.scope.dagIds?.has(holder.dagId) === false) continue;
      const name = instanceName(holder.taskId, holder.mapIndex);
      const holds = of.pool === undefined ? "is running" : `holds ${counted(holder.slots, "slot")}`;
      const text = `${name} ${holds}, in run ${holder.runId} of DAG "${holder.dagId}".`;
      this.add(depth, { ...holder, state: "running" }, text);
    }
  }

  private async busyKeys(
    { run, reader }: OpenRun,
    { id, mapIndex, state }: Instance,
    field: string,
    depth: number,
  ): Promise<void> {
    const keys = reader.layout.busyKeys(id);
    if (keys.length === 0) return;
    const hide = await this.store.secrets.hider();
    const shown = keys
      .map((key) => JSON.stringify(hide(key, run.params)))
      .sort()
      .join(", ");
    const text =
      keys.length === 1 ? `The busy "${field}" is ${shown}.` : `The busy values of "${field}" include ${shown}.`;
    this.add(depth, { runId: run.run_id, taskId: id, mapIndex, state }, text);
  }

  private async places({ plan }: OpenRun, groupId: string, depth: number): Promise<void> {
    if (!this.isNew(plan.dag.id, groupId)) return;
    const rows = await readPlaces(this.store.db, dagIdsOf(plan.dag, await this.store.builds.current()), groupId);
    const held = rows.filter((row) => row.map_key !== AWAITS_PLACE);
    for (const { run_id: runId, map_key } of held.slice(0, MOST_NAMED * 2)) {
      const text = `${instanceName(groupId, parseMapKey(map_key))} is in flight, in run ${runId}.`;
      this.add(depth, { runId, taskId: null, mapIndex: [], state: "running" }, text);
    }
  }

  private async elsewhere(runId: string, taskId: string | undefined, depth: number): Promise<void> {
    // Retention may have removed it.
    const dagId = await dagOfRun(this.store.db, runId);
    if (dagId === undefined || this.scope.dagIds?.has(dagId) === false) return;
    const other = await this.open(runId);
    const task = taskId === undefined ? undefined : other.plan.find(taskId);
    await (task ? this.task(other, task, [], depth) : this.run(other, depth));
  }
}
