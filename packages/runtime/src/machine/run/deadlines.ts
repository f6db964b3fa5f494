/** SLAs and the run's timeout. Their deadlines follow from the run's row, so a new owner arms the same ones. */
import { isFinal, type TaskState } from "@taskflow/sdk/states";
import type { DagPlan, TaskPlan } from "../../graph/plan.js";
import { listOf, readsOf } from "../../graph/reads.js";
import { idsOf } from "../../graph/renames.js";
import { ask, type Routine, type RoutineGroup, sleepUntil } from "../routines.js";
import { slaNotices } from "./notices.js";
import type { RunRecord } from "./record.js";

/** The SLA of a task or, without one, of the run. */
interface Sla {
  task: TaskPlan | undefined;
  sla: number;
}

const slasByPlan = new WeakMap<DagPlan, Sla[]>();

export class Deadlines {
  /** The SLAs that have been checked since `reset`. */
  #checked: Set<Sla> | undefined;
  /** The task ids of the misses that this owner has recorded, which an answer of `hasMissedSla` may predate. */
  #missed: Set<string> | undefined;

  constructor(
    private readonly record: RunRecord,
    private readonly routines: RoutineGroup,
  ) {}

  /** Whether `checkPassedSlas` has something to do. */
  get hasPassedSla(): boolean {
    return this.#passedSla() !== undefined;
  }

  /** Starts a routine for each deadline of the run. */
  arm(onTimeout: () => void): void {
    const { deadline } = this.record.row;
    if (deadline !== null) this.routines.start(timeOut(deadline, onTimeout));
    for (const sla of slasOf(this.record.plan)) {
      const due = this.#deadlineOf(sla);
      if (due !== undefined) this.routines.start(this.#checkAt(sla, due));
    }
  }

  /** Stops the routines of `arm`, and has every SLA checked afresh. */
  reset(): void {
    this.routines.stop();
    this.#checked = undefined;
  }

  /** For before the run ends or is edited, since the routines of `arm` may be behind, or were never started. */
  *checkPassedSlas(): Routine {
    for (let sla; (sla = this.#passedSla());) yield* this.#check(sla, this.#deadlineOf(sla)!);
  }

  #passedSla(): Sla | undefined {
    const { plan, facts } = this.record;
    return slasOf(plan).find((sla) => !this.#checked?.has(sla) && (this.#deadlineOf(sla) ?? Infinity) < facts.now);
  }

  /** Gives nothing for an SLA that does not count in this run, or not yet. */
  #deadlineOf({ sla }: Sla): number | undefined {
    const { row, config } = this.record;
    const base = row.kind === "scheduled" ? row.logical_date : row.started_at;
    if (base === null || config.checkSlas === false) return undefined;
    return base + sla >= (row.slas_from ?? -Infinity) ? base + sla : undefined;
  }

  *#checkAt(sla: Sla, deadline: number): Routine {
    yield* sleepUntil(deadline);
    yield* this.#check(sla, deadline);
  }

  *#check(sla: Sla, deadline: number): Routine {
    const { record } = this;
    const { run_id, dag_id } = record.row;
    const { task } = sla;
    const task_id = task?.id ?? "";
    const { state, attempt } = task ? yield* stateAt(record, task, deadline) : { state: record.row.state, attempt: 0 };
    const isMiss = !isFinal(state) && !(yield* ask("hasMissedSla", run_id, idsOf(record.plan, task_id)));
    (this.#checked ??= new Set()).add(sla);
    if (!isMiss || this.#missed?.has(task_id)) return;
    (this.#missed ??= new Set()).add(task_id);
    record.output.put("slaMisses", { run_id, task_id, dag_id, deadline, state });
    record.emit(slaNotices(record, task, task ? { taskId: task.id, mapIndex: [], attempt, state } : { state }));
    record.touched = true;
  }
}

function slasOf(plan: DagPlan): Sla[] {
  let slas = slasByPlan.get(plan);
  if (slas) return slas;
  slas = [undefined, ...plan.tasks].flatMap((task) => {
    const { sla } = task?.manifest.options ?? plan.dag;
    return sla === undefined ? [] : { task, sla };
  });
  slasByPlan.set(plan, slas);
  return slas;
}

function* timeOut(deadline: number, onTimeout: () => void): Routine {
  yield* sleepUntil(deadline);
  onTimeout();
}

/** The task's present state or, if it has ended since `deadline`, the one that the times of its rows imply for then. */
function* stateAt(
  { id: runId, plan }: RunRecord,
  task: TaskPlan,
  deadline: number,
): Routine<{ state: TaskState; attempt: number }> {
  const present = yield* ask("taskState", runId, task);
  if (!isFinal(present.state)) return present;
  const late = yield* ask("lateInstance", runId, task.id, deadline);
  if (!late) {
    // An empty list leaves no row, and the task has then ended with the one that made the list.
    const sources = present.state === "success" ? readsOf(task.levels.map((id) => listOf(plan, id)!)).tasks : [];
    for (const id of sources)
      if (yield* ask("lateInstance", runId, id, deadline)) return { ...present, state: "pending" };
    return present;
  }
  let state: TaskState = late.attempt > 1 ? "up_for_retry" : "pending";
  if ((late.queued_at ?? Infinity) <= deadline) state = "queued";
  if ((late.started_at ?? Infinity) <= deadline) state = "code" in task.manifest ? "running" : "waiting";
  return { state, attempt: present.attempt };
}
