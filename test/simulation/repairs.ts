/** The commands that repair a run, and what must hold after them. */
import { mapKey, parseMapKey } from "@taskflow/runtime/graph/map-key";
import { type DagPlan, sharedDepth, type TaskPlan } from "@taskflow/runtime/graph/plan";
import type { Command } from "@taskflow/runtime/machine/types";
import type { Database } from "@taskflow/runtime/store/database";
import type { InstanceRow } from "@taskflow/runtime/store/rows";
import { isFinal, type TaskState } from "@taskflow/sdk/states";
import type { Project } from "./project.js";
import type { Change } from "./store.js";
import type { World } from "./world.js";

export function randomCommand({ pick, chance }: World, project: Project): Command {
  const { tasks } = project.builds[0].dags[0]!;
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
  // A setup or teardown that runs again for another task's sake makes nothing stale.
  return [...named(task.manifest.args), ...sources].filter(({ manifest }) => !manifest.role);
}

export class Repairs {
  /** The runs in which somebody has tried to clear. */
  readonly cleared = new Set<string>();
  /** By run and task, then by map key: the number of the change that ended the instance. */
  readonly #endings = new Map<string, Map<string, number>>();
  /** By instance: the endings of its inputs when its last attempt was given them. */
  readonly #given = new Map<string, { input: string; key: string; ending: number }[]>();
  #serial = 0;

  constructor(
    private readonly world: World,
    private readonly db: Database,
    private readonly project: Project,
  ) {}

  /** Takes in the changes of one commit. */
  committed(changes: readonly Change[]) {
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
      const given = inputsOf(plan, task).flatMap((source) => {
        const [input, scope] = [
          `${run_id} ${source.id}`,
          mapKey(parseMapKey(map_key).slice(0, sharedDepth(source, task))),
        ];
        const endings = [...(this.#endings.get(input) ?? [])].filter(([key]) => key.startsWith(scope));
        return endings.map(([key, ending]) => ({ input, key, ending }));
      });
      this.#given.set(`${run_id} ${task_id} ${map_key}`, given);
    }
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

  /** The simulated nodes pass no params, so only a clear may give one a second child. */
  async checkEnd() {
    const sql =
      "SELECT run_id, task_id FROM run_links WHERE kind = 'triggered' GROUP BY 1, 2, map_key HAVING count(*) > 1";
    for (const { run_id, task_id } of await this.db.all<InstanceRow>(sql))
      if (!this.cleared.has(run_id)) this.world.fault(`${run_id} ${task_id} started a second child`);
  }
}
