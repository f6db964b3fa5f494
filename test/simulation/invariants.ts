/** What must hold after each step, and at the end. It knows what workers really did, and what the store says. */
import type { DagPlan, TaskPlan } from "@taskflow/runtime/graph/plan";
import type { Job, Lane, Outcome, StoredEvent } from "@taskflow/runtime/runners/types";
import type { Database } from "@taskflow/runtime/store/database";
import type { ClaimRow, InstanceRow, OutboxRow, RunRow } from "@taskflow/runtime/store/rows";
import { mapKey } from "@taskflow/runtime/graph/map-key";
import { isFinal, type MapIndex, type TaskState } from "@taskflow/sdk/states";
import { Cache } from "./cache.js";
import { Groups } from "./groups.js";
import { Limits } from "./limits.js";
import { LIMITED, type Project } from "./project.js";
import { Periods } from "./periods.js";
import { Repairs } from "./repairs.js";
import { States } from "./states.js";
import type { Change } from "./store.js";
import { Receiver } from "./receiver.js";
import type { Process, World } from "./world.js";

export interface Attempt {
  /** Names its instance. */
  name: string;
  runId: string;
  plan: DagPlan;
  task: TaskPlan;
  mapIndex: MapIndex;
  number: number;
  owner: string;
  lane: Lane;
}

const isLimited = ({ manifest }: TaskPlan) => manifest.options.maxActive !== undefined;
const nameOf = ({ run_id, task_id, map_key }: Pick<Change, "run_id" | "task_id" | "map_key">) =>
  `${run_id} ${task_id} ${map_key}`;
const HEARD: Record<string, string> = { success: "Success", failed: "Failed", cancelled: "Cancelled" };

export class Invariants {
  /** The runs that somebody has tried to clear, mark or resume. */
  readonly edited = new Set<string>();
  /** The processes that have read that the second build is the current one. */
  readonly knowSecondBuild = new Set<Process>();
  readonly repairs: Repairs;
  readonly cache: Cache;
  readonly states: States;
  readonly periods: Periods;
  readonly registered = new Set<string>();
  /** Whether every scheduler that executes is a server, so that `maxActiveRuns` counts runs without an owner too. */
  onlyServers = true;
  readonly running = new Set<Attempt>();
  /** Each attempt that has begun, by instance and number. A sensor's is removed between its checks. */
  readonly #begun = new Set<string>();
  readonly #everBegun = new Set<string>();
  /** The instances whose success a worker has journalled, with the owner of that journal. */
  readonly #succeeded = new Map<string, string>();
  /** The attempts of each owner's jobs, of which nothing is known after a power cut. */
  readonly #reservedBy = new Map<string, string[]>();
  readonly #unknowable = new Set<string>();
  readonly #limits: Limits;
  readonly #groups: Groups;
  /** The last state and attempt that the store has for each instance, and the state of each run. */
  readonly #stored = new Map<string, Change>();
  readonly #runs = new Map<string, string>();
  /** The events that the stored changes call for. */
  readonly #owed: { runId: string; key: string }[] = [];
  readonly receiver: Receiver;
  readonly #deliveries: StoredEvent[] = [];
  readonly #brokenRuns = new Set<string>();
  /** The runs that a scheduler has said it cannot go on with. The store may not know yet. */
  readonly #breaking = new Set<string>();

  constructor(
    private readonly world: World,
    private readonly db: Database,
    private readonly project: Project,
  ) {
    this.#limits = new Limits(world);
    this.cache = new Cache(world, db);
    this.#groups = new Groups(world, project.plan("first", "main"));
    this.receiver = new Receiver(world);
    this.repairs = new Repairs(world, db, project);
    this.states = new States(db, this.repairs);
    this.periods = new Periods(world, db, project);
  }

  isRegistered = (owner: string) => this.registered.has(owner);

  reserved(lane: Lane, process: Process, job: Job) {
    const { build, runs, attempts } = job;
    const [first] = attempts;
    const task = this.project.plan(build, runs[first!.run]!.dagId).task(first!.taskId);
    const lowered = build === "second" || this.knowSecondBuild.has(process);
    this.#limits.reserved(lane, process, job, task.manifest.options);
    const names = attempts.map(
      (each) => `${runs[each.run]!.runId} ${each.taskId} ${mapKey(each.mapIndex)} ${each.attempt}`,
    );
    this.#reservedBy.set(process.name, [...(this.#reservedBy.get(process.name) ?? []), ...names]);
    if (!isLimited(task)) return;
    const others = new Set([...this.running].filter((other) => isLimited(other.task)).map((other) => other.lane));
    if (others.size >= (lowered ? LIMITED.second : LIMITED.first)) this.world.fault(`${names[0]} passes its maxActive`);
  }

  freed(lane: Lane) {
    this.#limits.freed(lane);
  }

  forgetJournals(owner: string) {
    for (const name of this.#reservedBy.get(owner) ?? []) this.#unknowable.add(name);
    for (const [name, journalOwner] of this.#succeeded) if (journalOwner === owner) this.#succeeded.delete(name);
  }

  warned(message: string) {
    const runId = /could not go on with the run (\w+)/.exec(message)?.[1];
    if (runId) this.#breaking.add(runId);
  }

  began(attempt: Attempt) {
    const { name, runId, number, plan } = attempt;
    const fault = (what: string) => this.world.fault(`${name} #${number} ${what}`);
    const row = this.#stored.get(name);
    this.world.note(`${attempt.owner} begins ${name} #${number}`);
    if (row?.state !== "running" || row.attempt !== number) fault(`began while its row was ${JSON.stringify(row)}`);
    if (this.#begun.has(`${name} ${number}`)) fault("began twice");
    if (this.#succeeded.has(name) && !this.edited.has(runId) && !this.#groups.isRetried(attempt.task.id))
      fault("follows a success");
    this.#groups.touched(attempt);
    if ([...this.running].some((other) => other.name === name)) fault("runs beside another attempt");
    this.#begun.add(`${name} ${number}`);
    this.#everBegun.add(`${name} ${number}`);
    const running = [...this.running.add(attempt)];
    this.#limits.began(attempt, running);
    if (running.filter((other) => other.runId === runId).length > (plan.dag.maxActiveTasks ?? Infinity))
      fault("passes maxActiveTasks");
    if (running.filter(({ task }) => isLimited(task)).length > LIMITED.first) fault("passes maxActive");
  }

  ended(attempt: Attempt, outcome: Outcome) {
    this.world.note(`${attempt.name} #${attempt.number} ends as ${outcome.type}`);
    this.running.delete(attempt);
    this.#groups.touched(attempt);
    if (outcome.type === "not_yet") this.#begun.delete(`${attempt.name} ${attempt.number}`);
    if (outcome.type === "success") this.#succeeded.set(attempt.name, attempt.owner);
  }

  delivered(event: StoredEvent) {
    this.#deliveries.push(event);
  }

  missedValue(runId: string) {
    if (!this.edited.has(runId)) this.world.fault(`A task of ${runId} was given a result that is not stored`);
  }

  /** After each commit. */
  async committed() {
    const changes = await this.db.all<Change>("DELETE FROM changes RETURNING *");
    this.cache.committed(changes);
    await this.repairs.committed(changes);
    // An approval that rests on an outdated result asks again, with no command.
    if (this.project.builds[0].dags[0]!.tasks.some(({ kind }) => kind === "approval"))
      for (const runId of this.repairs.outdated) this.edited.add(runId);
    for (const change of changes) {
      this.world.note(`stored ${nameOf(change)} #${change.attempt}: ${change.state} ${change.error ?? ""}`);
      if (change.task_id === null) await this.periods.runChanged(change);
      if (change.task_id === null) await this.#runChanged(change);
      else this.#instanceChanged(change);
    }
  }

  #instanceChanged(change: Change) {
    const { run_id: runId, attempt, old, state, error, reason } = change;
    const name = nameOf(change);
    const isMarked = reason?.includes('"marked"');
    // A reset removes the row of an instance that never ran, which no trigger tells.
    // A group's retry also resets what was decided after the group.
    const wasReset = this.#groups.isRetried(change.task_id!) || (attempt === 0 && this.repairs.cleared.has(runId));
    if (old === "" && this.#stored.has(name) && !this.edited.has(runId) && !wasReset)
      this.world.fault(`${name} was decided twice`);
    this.#stored.set(name, change);
    if (!this.edited.has(runId)) this.#groups.changed(change);
    const isRetried = state === "pending" && this.#groups.isRetried(change.task_id!);
    if (isRetried) this.repairs.cleared.add(runId);
    if (isFinal(old as TaskState) && !isRetried && !(this.edited.has(runId) && (state === "pending" || isMarked)))
      this.world.fault(`${name} went from ${old} to ${state}`);
    const id = `${name} ${attempt}`;
    if (
      error?.includes('"Interrupted"') &&
      !isMarked &&
      old === "running" &&
      !this.#everBegun.has(id) &&
      !this.#unknowable.has(id)
    )
      this.world.fault(`${id} never began, and was failed as interrupted`);
    if ((state === "success" || state === "failed") && !error?.includes("SchedulerError"))
      this.#owed.push({ runId, key: `onTask${HEARD[state]} ${name} ${attempt}` });
  }

  async #runChanged({ run_id: runId, state, error }: Change) {
    const before = this.#runs.get(runId);
    this.#runs.set(runId, state);
    // A parent that is resumed or retried resumes its child.
    if (!before && (await this.db.get("SELECT 1 FROM runs WHERE run_id = ? AND kind = 'triggered'", [runId])))
      this.edited.add(runId);
    if (error?.includes("SchedulerError")) {
      this.#brokenRuns.add(runId);
      if (!/poisoned|BigInt/.test(error)) this.world.fault(`${runId} broke: ${error}`);
    }
    if (before && isFinal(before as TaskState) && !this.edited.has(runId))
      this.world.fault(`${runId} went from ${before} to ${state}`);
    if (isFinal(state as TaskState)) this.#owed.push({ runId, key: `onRun${HEARD[state]} ${runId}` });
    if (state === "success") await this.#checkSuccess(runId);
    const { dag } = this.project.plan("first", "main");
    if (state !== "running" || !dag.maxActiveRuns || !this.onlyServers) return;
    const running = await this.db.all("SELECT 1 FROM runs WHERE dag_id = 'main' AND state = 'running'");
    const mayExceed = dag.tasks.some(({ options }) => options.dependsOnPast);
    if (running.length > dag.maxActiveRuns && !mayExceed) this.world.fault(`${runId} passes maxActiveRuns`);
  }

  /** A run may be green only if all that it holds is. */
  async #checkSuccess(runId: string) {
    const run = (await this.db.get<RunRow>("SELECT * FROM runs WHERE run_id = ?", [runId]))!;
    if (run.state !== "success") return;
    const plan = this.project.plan(run.build, run.dag_id);
    const rows = await this.db.all<InstanceRow>("SELECT * FROM instances WHERE run_id = ?", [runId]);
    this.repairs.checkSuccess(rows);
    for (const row of rows) {
      const task = plan.find(row.task_id);
      const spoils =
        row.state === "cancelled" || (row.state.endsWith("failed") && !task?.manifest.options.allowFailure);
      if (!isFinal(row.state) || (spoils && task))
        this.world.fault(`${runId} succeeded with ${nameOf(row)} ${row.state}`);
    }
    if (await this.db.get("SELECT 1 FROM edit_steps WHERE run_id = ?", [runId]))
      this.world.fault(`${runId} succeeded in the middle of a command`);
  }

  /** After a scheduler has acted on a commit: its stored claims are what its jobs hold, and it wants none for no run. */
  async checkClaims(process: Process) {
    const claims = await this.db.all<ClaimRow>("SELECT * FROM claims WHERE owner = ?", [process.name]);
    if (!this.registered.has(process.name)) return;
    this.#limits.checkClaims(process, claims, this.#breaking);
    const sql = "SELECT 1 FROM runs WHERE owner = ? AND ended_at IS NULL";
    if (claims.some(({ wanted }) => wanted > 0) && !(await this.db.get(sql, [process.name])))
      this.world.fault(`${process.name} wants a slot, and has no run`);
  }

  /** In a run that nobody has edited, a task that ended after its SLA has a miss. No miss has two events. */
  async #checkSlas() {
    const { db, world } = this;
    const sql = `SELECT run_id, task_id, runs.build, dag_id,
        max(instances.ended_at) - CASE kind WHEN 'scheduled' THEN logical_date ELSE runs.started_at END AS took
      FROM instances JOIN runs USING (run_id) WHERE slas_from IS NULL
        AND (run_id, task_id) NOT IN (SELECT run_id, task_id FROM sla_misses) GROUP BY run_id, task_id`;
    type Unmissed = Pick<RunRow, "run_id" | "build" | "dag_id"> & { task_id: string; took: number };
    for (const { run_id, task_id, build, dag_id, took } of await db.all<Unmissed>(sql)) {
      if (this.edited.has(run_id) || this.#brokenRuns.has(run_id)) continue;
      const { manifest, levels } = this.project.plan(build, dag_id).task(task_id);
      if (took <= (manifest.options.sla ?? Infinity)) continue;
      // A task has ended once its list is known to be empty, although a skip or a cancel may give it a row later.
      const empty = await db.all<{ id: string }>("SELECT id FROM expansions WHERE run_id = ? AND length = 0", [run_id]);
      if (!empty.some(({ id }) => levels.includes(id)))
        world.fault(`${run_id} ${task_id} ended after its SLA, and has no miss`);
    }
    const twice = `SELECT run_id, task_id FROM outbox WHERE event LIKE '%"onSlaMiss"%'
      GROUP BY run_id, task_id, receiver HAVING count(*) > 1`;
    for (const { run_id, task_id } of await db.all<OutboxRow>(twice))
      world.fault(`${run_id} ${task_id} missed its SLA twice`);
  }

  /** Once every run has ended and been let go. */
  async checkEnd() {
    const { db, world } = this;
    await this.repairs.checkEnd();
    if (this.onlyServers) this.#groups.checkEnd(this.edited);
    for (const table of ["claims", "waits", "jobs", "left_attempts", "group_places"]) {
      for (const row of await db.all(`SELECT * FROM ${table}`)) world.fault(`Left in ${table}: ${JSON.stringify(row)}`);
    }
    await this.#groups.checkUpdates(db, this.edited);
    await this.#checkSlas();
    const heard = new Set<string>();
    const bySeq = new Map<string, Set<number>>();
    for (const { eventId, type, runId, taskId, mapIndex, attempt } of this.#deliveries) {
      heard
        .add(eventId)
        .add(taskId === undefined ? `${type} ${runId}` : `${type} ${runId} ${taskId} ${mapKey(mapIndex!)} ${attempt}`);
      const [seq, earlier] = [Number(eventId.slice(runId.length + 1)), bySeq.get(runId) ?? new Set<number>()];
      if (
        taskId === undefined &&
        [...earlier].filter((other) => other < seq).length < seq - 1 &&
        !this.#brokenRuns.has(runId)
      )
        world.fault(`The run's event ${eventId} overtook an earlier one`);
      bySeq.set(runId, earlier.add(seq));
    }
    const owed = this.project.builds[0].config.listeners ? this.#owed : [];
    for (const { key } of owed) if (!heard.has(key)) world.fault(`Nobody heard ${key}`);
    for (const { run_id, seq, state } of await db.all<OutboxRow>("SELECT run_id, seq, state FROM outbox"))
      if (state !== "delivered" || !this.receiver.accepted.has(`${run_id}-${seq}`))
        world.fault(`The event ${run_id}-${seq} was lost`);
  }
}
