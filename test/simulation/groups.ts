/** Groups' `retries` and `maxActive`: what the project has of them, and what they promise. */
import { limitedGroupsOf } from "@taskflow/runtime/graph/limited-groups";
import { mapKey } from "@taskflow/runtime/graph/map-key";
import type { DagPlan } from "@taskflow/runtime/graph/plan";
import type { Queries } from "@taskflow/runtime/store/database";
import type { InstanceRow } from "@taskflow/runtime/store/rows";
import { checkGroupLimits } from "@taskflow/sdk/graph/group-limits";
import type { DagManifest } from "@taskflow/sdk/manifest";
import type { Attempt } from "./invariants.js";
import type { Change } from "./store.js";
import type { World } from "./world.js";

/** The DAG's groups, with such limits as the build accepts. */
export function limitGroups({ chance, below }: World, dag: DagManifest) {
  const groups = [...dag.groups];
  for (const [at, group] of dag.groups.entries()) {
    groups[at] = {
      ...group,
      ...(chance(0.5) && { retries: 1 + below(2) }),
      ...(chance(0.5) && { maxActive: 1 + below(2) }),
    };
    checkGroupLimits({ ...dag, groups }, { calls: new Map(), reportAt: () => (groups[at] = group) } as never);
  }
  return groups;
}

export class Groups {
  /** Each item's first start and last end, counted in events. */
  readonly #flights = new Map<string, { runId: string; groupId: string; from: number; to: number }>();
  /** How often each instance was reset with no command. */
  readonly #resets = new Map<string, number>();
  #serial = 0;

  constructor(
    private readonly world: World,
    private readonly plan: DagPlan,
  ) {}

  #around(taskId: string) {
    return limitedGroupsOf(this.plan).around.get(this.plan.find(taskId)!) ?? [];
  }

  /** Whether a group's retry may run the task again. Any other task runs once, after the group's last try. */
  isRetried(taskId: string) {
    return this.#around(taskId).some(({ retries }) => retries);
  }

  /** For a change in a run that nobody has edited. */
  changed({ run_id, task_id, map_key, old, state }: Change) {
    const name = `${run_id} ${task_id} ${map_key}`;
    const around = this.#around(task_id!);
    if (state === "pending" && old !== "") {
      this.#resets.set(name, (this.#resets.get(name) ?? 0) + 1);
      const tries = around.reduce((product, { retries = 0 }) => product * (retries + 1), 1);
      if (this.#resets.get(name)! >= tries) this.world.fault(`${name} is retried more often than its groups allow`);
    }
  }

  /** Hears of each attempt's start and end. A teardown of a stopping run needs no place. */
  touched({ runId, task, mapIndex }: Attempt) {
    if (task.manifest.role === "teardown") return;
    for (const { id: groupId, depth } of this.#around(task.id)) {
      const name = `${runId} ${groupId} ${mapKey(mapIndex.slice(0, depth))}`;
      this.#flights.set(name, {
        runId,
        groupId,
        from: this.#flights.get(name)?.from ?? ++this.#serial,
        to: ++this.#serial,
      });
    }
  }

  /** Only a run that was cut off holds updates. In another that nobody has edited each success has updated its outlet once. */
  async checkUpdates(db: Queries, edited: ReadonlySet<string>) {
    const same = "run_id = i.run_id AND task_id = i.task_id AND map_key = i.map_key";
    const rows = await db.all<InstanceRow & { updates: number; held: number }>(
      `SELECT i.*, (SELECT count(*) FROM asset_events WHERE ${same}) AS updates, (SELECT count(*) FROM held_updates WHERE ${same}) AS held
       FROM instances i JOIN runs USING (run_id) WHERE runs.state <> 'cancelled' AND coalesce(runs.error, '') NOT LIKE '%SchedulerError%' AND coalesce(runs.error, '') NOT LIKE '%RunTimeout%'`,
    );
    for (const { run_id, task_id, map_key, state, updates, held } of rows) {
      const owed = Number(state === "success" && this.plan.find(task_id)?.manifest.options.outlets !== undefined);
      if (held > 0 || (updates !== owed && !edited.has(run_id)))
        this.world.fault(`${run_id} ${task_id} ${map_key} has made ${updates} updates and holds ${held}`);
    }
  }

  /** An item that was edited, or retried by a group around it, may have been in flight twice. */
  checkEnd(edited: ReadonlySet<string>) {
    for (const group of limitedGroupsOf(this.plan).all) {
      const around = this.#around([...group.tasks][0]?.id ?? "");
      if (around.slice(0, around.indexOf(group)).some(({ retries }) => retries)) continue;
      const flights = [...this.#flights.values()].filter(
        ({ runId, groupId }) => groupId === group.id && !edited.has(runId),
      );
      for (const { runId, from } of flights) {
        if (flights.filter((other) => other.from <= from && from < other.to).length > (group.maxActive ?? Infinity))
          this.world.fault(`${runId} passes the maxActive of ${group.id}`);
      }
    }
  }
}
