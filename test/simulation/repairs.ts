/** The commands that repair a run, and what must hold after them. */
import { mapKey, parseMapKey } from "@taskflow/runtime/graph/map-key";
import { type DagPlan, sharedDepth, type TaskPlan } from "@taskflow/runtime/graph/plan";
import type { Command } from "@taskflow/runtime/machine/types";
import type { Database } from "@taskflow/runtime/store/database";
import { readRunsToSpread } from "@taskflow/runtime/store/readers";
import type { InstanceRow, RunRow } from "@taskflow/runtime/store/rows";
import { isFinal, type TaskState } from "@taskflow/sdk/states";
import type { Project } from "./project.js";
import type { Change } from "./store.js";
import type { World } from "./world.js";

export function randomCommand({ pick, chance }: World, project: Project, dag = 0): Command {
  const { tasks } = project.builds[0].dags[dag]!;
  const where = { taskId: pick(tasks).id, mapIndex: pick([[], [], [], [0], [1]]) };
  const edit = {
    preview: chance(0.1),
    ...(chance(0.2) && { onlyState: pick(["failed", "success", "pending"] as const) }),
  };
  const approval = pick(tasks.filter(({ kind }) => kind === "approval"))?.id ?? where.taskId;
  const state = pick(["success", "success", "failed", "skipped"] as const);
  const result = state === "success" && chance(0.8) ? ["x", "y"] : undefined;
  const attempt = pick([undefined, 1, 2]);
  return pick<Command>([
    { type: "cancel" },
    { type: "resume", original: chance(0.5), preview: edit.preview },
    { type: "clear", ...where, ...edit, downstream: chance(0.4), original: chance(0.5) },
    { type: "mark", ...where, ...edit, state, result, by: "a seed" },
    { type: "approve", ...where, taskId: approval, approved: chance(0.8), attempt, by: "a seed" },
  ]);
}

/** The tasks whose results a task is given. This does not use the runtime's own search, which is what it checks. */
function inputsOf(plan: DagPlan, task: TaskPlan): TaskPlan[] {
  const named = (part: unknown) =>
    [...JSON.stringify(part ?? null).matchAll(/"task":"([^"]+)"/g)].map(([, id]) => plan.task(id!));
  // An item comes from one instance of a mapped source, which the index alone does not tell.
  const sources = named(task.manifest.map).filter((source) => source.depth === sharedDepth(source, task));
  return [...named(task.manifest.args), ...sources, ...[pulledBy(plan, task) ?? []].flat()];
}

/** The task that a simulated task reads with `xcom.pull`, within its own item. */
export function pulledBy(plan: DagPlan, task: TaskPlan): TaskPlan | undefined {
  return plan.dag.id === "main" && "code" in task.manifest && (task.id === "pull" || task.index % 2 === 0)
    ? task.upstream[0]
    : undefined;
}

/** One instance that another was given, with the number of the change that had ended it. */
interface Given {
  input: string;
  key: string;
  ending: number;
}

export class Repairs {
  /** The runs in which somebody has tried to clear. */
  readonly cleared = new Set<string>();
  /** The runs that took a result from another run, which has been outdated since. */
  readonly outdated = new Set<string>();
  /** By run and task, then by map key: the number of the change that ended the instance. */
  readonly #endings = new Map<string, Map<string, number>>();
  /** By instance: the endings of its inputs when its last attempt was given them. */
  readonly #given = new Map<string, Given[]>();
  #serial = 0;
  /** By instance: the number of the change in which its last attempt was given its inputs. */
  readonly #began = new Map<string, number>();
  /** By instance of a `waitFor` or a `triggerDag` that waits: the run that it took, and the first change that outdated it. */
  readonly #taken = new Map<string, { runId: string; isAwaited: boolean; outdated: number }>();

  constructor(
    private readonly world: World,
    private readonly db: Database,
    private readonly project: Project,
  ) {}

  /** Takes in the changes of one commit. */
  async committed(changes: readonly Change[]) {
    const plan = this.project.plan("first", "main");
    for (const { run_id, task_id, map_key, state } of changes) {
      const endings = this.#endings.get(`${run_id} ${task_id}`) ?? new Map<string, number>();
      this.#endings.set(`${run_id} ${task_id}`, endings);
      if (isFinal(state as TaskState)) endings.set(map_key, ++this.#serial);
      else endings.delete(map_key);
    }
    for (const { run_id, task_id, map_key, state } of changes) {
      const task = plan.find(task_id ?? "");
      if (!task || state !== ("code" in task.manifest ? "running" : "waiting")) continue;
      await this.#forgetDeleted(run_id, inputsOf(plan, task));
      const given = inputsOf(plan, task).flatMap((source) => {
        const [input, scope] = [
          `${run_id} ${source.id}`,
          mapKey(parseMapKey(map_key).slice(0, sharedDepth(source, task))),
        ];
        const endings = [...(this.#endings.get(input) ?? [])].filter(([key]) => key.startsWith(scope));
        return endings.map(([key, ending]) => ({ input, key, ending }));
      });
      this.#given.set(`${run_id} ${task_id} ${map_key}`, given);
      this.#began.set(`${run_id} ${task_id} ${map_key}`, ++this.#serial);
    }
    for (const change of changes) await this.#followLinks(change, plan.find(change.task_id ?? ""));
  }

  givenTo(name: string) {
    return this.#given.get(name) ?? [];
  }

  /** The instance's attempt goes on from a state, and so also rests on what an earlier one was given. */
  carry(name: string, earlier: Given[]) {
    this.#given.set(name, [...this.givenTo(name), ...earlier]);
  }

  /** A reset deletes the row of an instance that never ran, which is no change of state. */
  async #forgetDeleted(runId: string, tasks: readonly TaskPlan[]) {
    for (const { id } of tasks) {
      const endings = this.#endings.get(`${runId} ${id}`);
      if (!endings?.size) continue;
      const sql = "SELECT map_key FROM instances WHERE run_id = ? AND task_id = ?";
      const stored = new Set((await this.db.all<InstanceRow>(sql, [runId, id])).map((row) => row.map_key));
      for (const key of endings.keys()) if (!stored.has(key)) endings.delete(key);
    }
  }

  async #followLinks({ run_id, task_id, map_key, old, state, reason }: Change, task: TaskPlan | undefined) {
    if (task_id === null)
      for (const [name, taken] of this.#taken) {
        const isReopened = taken.runId === run_id && isFinal(old as TaskState) && state !== "success";
        if (!isReopened && !(old === "" && taken.isAwaited && (await this.#hasNewerRun(taken.runId)))) continue;
        taken.outdated = Math.min(taken.outdated, ++this.#serial);
        this.outdated.add(name.split(" ")[0]!);
      }
    const name = `${run_id} ${task_id} ${map_key}`;
    this.#taken.delete(name);
    const waits = task?.manifest.kind === "waitFor" || (task?.manifest.kind === "triggerDag" && task.manifest.wait);
    if (!waits || state !== "success" || reason !== null) return;
    const sql = `SELECT runs.run_id, runs.state FROM instances i JOIN runs ON i.value LIKE '%"' || runs.run_id || '"%'
      WHERE i.run_id = ? AND task_id = ? AND map_key = ?`;
    const other = await this.db.get<RunRow>(sql, [run_id, task_id, map_key]);
    if (!other) return;
    const isAwaited = task.manifest.kind === "waitFor";
    // A wait for one task may end before that task's run does.
    const hasResult =
      task.manifest.kind === "waitFor" && task.manifest.task
        ? this.#endings.get(`${other.run_id} ${task.manifest.task}`)?.has("")
        : other.state === "success";
    const isOutdated = !hasResult || (isAwaited && (await this.#hasNewerRun(other.run_id)));
    if (isOutdated) this.outdated.add(run_id);
    this.#taken.set(name, { runId: other.run_id, isAwaited, outdated: isOutdated ? this.#serial : Infinity });
  }

  /** Whether another run now stands for this run's logical date. */
  async #hasNewerRun(runId: string) {
    const sql = `SELECT 1 FROM runs JOIN runs newer USING (dag_id, logical_date)
      WHERE runs.run_id = ? AND newer.run_id > runs.run_id`;
    return (await this.db.get(sql, [runId])) !== undefined;
  }

  /** The number of the change from which an instance has rested on an old result of another run. */
  #outdatedAt(name: string, known: Map<string, number>): number {
    if (known.has(name)) return known.get(name)!;
    const inputs = (this.#given.get(name) ?? [])
      .filter(({ input, key, ending }) => this.#endings.get(input)!.get(key) === ending)
      .map(({ input, key }) => this.#outdatedAt(`${input} ${key}`, known));
    const at = Math.min(
      this.#taken.get(name)?.outdated ?? Infinity,
      ...inputs.filter((each) => each > this.#began.get(name)!),
    );
    return known.set(name, at).get(name)!;
  }

  async isSpreading() {
    return (await readRunsToSpread(this.db, true)).length > 0;
  }

  /** In a run that succeeded, every result was computed from the present results of its inputs, or is shown as stale. */
  checkSuccess(rows: readonly InstanceRow[]) {
    for (const { run_id, task_id, map_key, state, stale, reason } of rows) {
      const name = `${run_id} ${task_id} ${map_key}`;
      if (state !== "success" || stale || reason?.includes('"marked"')) continue;
      const old = this.#given
        .get(name)
        ?.find(({ input, key, ending }) => this.#endings.get(input)!.get(key) !== ending);
      if (old) this.world.fault(`${name} is not stale, and was computed from an earlier ${old.input} ${old.key}`);
    }
  }

  async checkEnd() {
    // What took a result from a run that was opened again since is stale, as is a `waitFor` whose date has a newer run.
    // So is what had read them by then.
    const rows = await this.db.all<InstanceRow>("SELECT * FROM instances");
    const nameOf = ({ run_id, task_id, map_key }: InstanceRow) => `${run_id} ${task_id} ${map_key}`;
    const hasRead = ({ state, reason }: InstanceRow) => state === "success" && reason === null;
    const known = new Map(rows.filter((row) => !hasRead(row)).map((row) => [nameOf(row), Infinity]));
    for (const row of rows)
      if (!row.stale && this.#outdatedAt(nameOf(row), known) < Infinity)
        this.world.fault(`${nameOf(row)} is not stale, and rests on an earlier result of another run`);

    // The simulated nodes pass no params, so only a clear may give one a second child.
    const sql =
      "SELECT run_id, task_id FROM run_links WHERE kind = 'triggered' GROUP BY 1, 2, map_key HAVING count(*) > 1";
    for (const { run_id, task_id } of await this.db.all<InstanceRow>(sql))
      if (!this.cleared.has(run_id)) this.world.fault(`${run_id} ${task_id} started a second child`);
  }
}
