import type { ErrorInfo } from "@taskflow/sdk/errors";
import type { ConfigManifest } from "@taskflow/sdk/manifest";
import { limitedGroupsOf } from "../../graph/limited-groups.js";
import type { DagPlan, TaskPlan } from "../../graph/plan.js";
import { mayHaveTriggers } from "../../graph/triggers.js";
import type { Reason } from "../../graph/types.js";
import { logUrl } from "../../logs/url.js";
import type { RunInfo, StoredEvent } from "../../runners/types.js";
import type { InstanceRow, OutboxRow, RunRow } from "../../store/rows.js";
import type { Output } from "../output.js";
import { ask, type Routine } from "../routines.js";
import type { BuiltDag, Facts, NewRun } from "../types.js";
import type { Sender } from "./delivery.js";
import { HeldUpdates } from "./held-updates.js";
import { type Notice, outboxRows, runNotices } from "./notices.js";
import { SpentRetries } from "./spent-retries.js";

/** The row of a run that starts now. */
export function startedRow(row: RunRow, { dag }: DagPlan, now: number): RunRow {
  const deadline = dag.timeout === undefined ? null : now + dag.timeout;
  return { ...row, state: "running", started_at: row.started_at ?? now, deadline };
}

/** A run's row and its build, and the way by which all its writes and events reach the next commit. */
export class RunRecord implements BuiltDag, Sender {
  readonly id: string;
  readonly row: RunRow;
  plan: DagPlan;
  config: ConfigManifest;
  readonly info: RunInfo;
  /** The number of the last event in the outbox. */
  seq = 0;
  /** Whether something of the run has changed since `changed_at` was written. */
  touched = false;
  /** Whether this machine has seen a stale instance of the run. */
  sawStale = false;
  /** Set once the run has held an update. */
  heldUpdates: HeldUpdates | undefined;
  #spentRetries: SpentRetries | undefined;

  /** @param onEvent Hears of each new row of the outbox. */
  constructor(
    { row, plan, config }: NewRun,
    readonly output: Output,
    readonly facts: Facts,
    private readonly onEvent: (event: OutboxRow) => void,
  ) {
    this.id = row.run_id;
    this.row = row;
    if (row.ended_at !== null) output.earlierEnds.set(row, row.ended_at);
    this.plan = plan;
    this.config = config;
    this.info = {
      runId: row.run_id,
      dagId: row.dag_id,
      params: row.params,
      logicalDate: row.logical_date,
      intervalStart: row.interval_start,
      isLatest: row.is_latest === 1,
      latestUntil: row.latest_until ?? undefined,
      hasTriggers: mayHaveTriggers(row, this.plan.dag) || undefined,
    };
  }

  get build(): string {
    return this.row.build;
  }

  get spentRetries(): SpentRetries {
    return (this.#spentRetries ??= new SpentRetries(this));
  }

  /** For a run that is taken over. */
  *readGroupRows(): Routine {
    if (this.plan.tasks.some(({ manifest }) => manifest.options.outlets)) {
      const rows = yield* ask("heldUpdates", this.id);
      this.heldUpdates = rows.length > 0 ? new HeldUpdates(this, rows) : undefined;
    }
    if (limitedGroupsOf(this.plan).all.some(({ retries }) => retries))
      this.#spentRetries = new SpentRetries(this, yield* ask("groupRetries", this.id));
  }

  save(): void {
    this.row.changed_at = this.facts.now;
    this.touched = false;
    this.output.runs.add(this.row);
  }

  saveInstance(row: InstanceRow): void {
    this.output.instances.add(row);
    this.touched = true;
  }

  emit(notices: readonly Notice[]): void {
    if (notices.length === 0) return;
    for (const event of outboxRows(this.row, this.seq, notices, this.facts.now)) {
      this.seq = event.seq;
      this.output.put("outbox", event);
      this.onEvent(event);
    }
  }

  complete(row: OutboxRow): StoredEvent {
    const event = JSON.parse(row.event) as StoredEvent;
    const { dagId, runId, params, logicalDate, intervalStart } = this.info;
    const { taskId, mapIndex, attempt } = event;
    const url = logUrl(this.facts.baseUrl, { runId, taskId, mapIndex, attempt });
    if (row.receiver === "listener") Object.assign(event, { time: row.created_at, intervalStart });
    return Object.assign(event, { dagId: event.droppedJob?.dagId ?? dagId, runId, params, logicalDate, logUrl: url });
  }

  /** Saves the row, and tells of its new state. `hasRun` is false for a run that ends while it is queued. */
  announce(error?: ErrorInfo, hasRun: boolean = true): void {
    this.save();
    this.emit(runNotices(this, this.row.state, error, hasRun ? this.row.started_at : null));
  }

  /** Whether the run is winding down without this task. */
  isUnwanted({ manifest }: TaskPlan): boolean {
    return this.row.stopping !== null && (manifest.role !== "teardown" || this.row.state !== "running");
  }

  /** Why an unwanted instance is cancelled. */
  get stopReason(): Reason {
    if (this.row.stopping !== "timeout") return { type: "cancelled" };
    return { type: "run_timeout", timeout: this.plan.dag.timeout ?? 0 };
  }
}
