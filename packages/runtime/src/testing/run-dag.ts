import { setImmediate as nextTurn } from "node:timers/promises";
import { decode } from "@taskflow/sdk/codec";
import { TaskflowError } from "@taskflow/sdk/errors";
import { parseDate } from "@taskflow/sdk/parse-date";
import { waitAtMost } from "../clock.js";
import { instanceName, parseMapKey } from "../graph/map-key.js";
import type { Reason } from "../graph/types.js";
import { describeReason } from "../queries/reasons.js";
import { parsed } from "../queries/sql.js";
import { Scheduler } from "../shell/scheduler.js";
import type { Database } from "../store/database.js";
import { openDatabase } from "../store/open.js";
import type { InstanceRow } from "../store/rows.js";
import { type ManualRequest, triggerRun } from "../timetable/trigger.js";
import { InProcessRunner } from "../runners/in-process/runner.js";
import { withCache } from "./cache.js";
import { reportRun } from "./report.js";
import { expectOptions, wireDag, type WiredDag } from "./stubs.js";
import type { DagRun, WithFlow, ResultOf, RunDagOptions } from "./types.js";
import type { VirtualClock } from "./virtual-clock.js";
import { World } from "./world.js";

/** How many delays one run may skip. A sensor that is never ready, and has no timeout, would go on for ever. */
const MOST_JUMPS = 20_000;
/** While tasks run, timers are looked at this often, in milliseconds. */
const LONGEST_WAIT = 50;
const OPTIONS: Record<keyof RunDagOptions<WithFlow>, true> = {
  params: true,
  stubs: true,
  stubsById: true,
  variables: true,
  connections: true,
  approvals: true,
  dags: true,
  config: true,
  logicalDate: true,
  cacheFrom: true,
  isLatest: true,
  triggers: true,
};

/**
 * Runs a DAG to its end in this process, on the real scheduler, with no build and no files. Retry delays, sensors and
 * other waits take no real time. A run that fails resolves too: look at its `state`.
 * @throws TaskflowError if the wiring, the params or an option is wrong, or the run can never end.
 */
export async function runDag<C extends WithFlow>(
  dagClass: new () => C,
  options: RunDagOptions<NoInfer<C>> = {},
): Promise<DagRun<ResultOf<C>>> {
  expectOptions("runDag", options, OPTIONS);
  const db = await openDatabase(":memory:");
  try {
    return (await runDagOn(db, dagClass, options as RunDagOptions<WithFlow>)) as DagRun<ResultOf<C>>;
  } finally {
    await db.close();
  }
}

/** `runDag`, on a database that nothing else is using. */
export async function runDagOn(
  db: Database,
  dagClass: new () => WithFlow,
  options: RunDagOptions<WithFlow> = {},
): Promise<DagRun> {
  return runWired(db, await wireDag(dagClass, options.config?.policies), options);
}

export async function runWired(db: Database, wired: WiredDag, options: RunDagOptions<WithFlow>): Promise<DagRun> {
  const world = await World.create(db, wired, options);
  const run = async (): Promise<DagRun> => reportRun(world, await new Director(world, options).run());
  return world.usesCache ? withCache(world, db, options.cacheFrom, run) : run();
}

/** Plays the parts of time and of people. */
class Director {
  private readonly clock: VirtualClock;
  private readonly runner: InProcessRunner;
  private scheduler!: Scheduler;
  /** The instances that wait for a person or another DAG, and have not been attended to. */
  private readonly waiting = new Map<string, InstanceRow>();
  private wake: (() => void) | undefined;

  constructor(
    private readonly world: World,
    private readonly options: RunDagOptions<WithFlow>,
  ) {
    this.clock = world.clock;
    this.runner = new InProcessRunner(world, this.clock, () => this.wake?.());
  }

  /** Resolves with the run's id, once it and the runs that it started have ended and delivered their events. */
  async run(): Promise<string> {
    const { clock, runner, world } = this;
    const scheduler = (this.scheduler = await Scheduler.start(world.store, {
      kind: "run",
      environment: { clock },
      connect: () => ({ runner, caller: runner }),
      // `attend` starts the run that a `waitFor` needs, whether or not its date is a tick.
      answers: (real) => ({
        awaitedDate: async (...args) => ({ ...(await real.awaitedDate(...args)), noTick: undefined }),
      }),
    }));
    const triggered = new Set<string>();
    scheduler.onCommit(({ runs, instances }) => {
      for (const { kind, run_id: runId, dag_id: dagId, params } of runs) {
        if (kind === "triggered" && triggered.size < triggered.add(runId).size)
          world.triggered.push({ dagId, params: decode(params) });
      }
      for (const row of instances) {
        const key = `${row.run_id} ${row.map_key} ${row.task_id}`;
        if (row.state === "waiting") this.waiting.set(key, { ...row });
        else this.waiting.delete(key);
      }
    });
    try {
      const { runId } = await triggerRun(scheduler, this.world.main.dag, this.request());
      await Promise.race([this.play(), scheduler.stopped.then((failure) => Promise.reject(failure))]);
      return runId;
    } finally {
      await scheduler.stop({ drain: false });
    }
  }

  private request(): ManualRequest {
    const { params, isLatest = true, triggers } = this.options;
    const { dag } = this.world.main;
    const dated = dag.schedule && "perDate" in dag.schedule ? (triggers ?? []) : [];
    const dates = dated.flatMap((trigger) => trigger.logicalDate ?? trigger.dataInterval?.end ?? []);
    const starts = dated.flatMap((trigger) => trigger.dataInterval?.start.getTime() ?? []);
    const { logicalDate = dates[0] ?? new Date() } = this.options;
    const time = parseDate(logicalDate, dag.timezone)?.getTime();
    if (time === undefined) {
      throw new TaskflowError(
        "invalid",
        `logicalDate must be a Date or an ISO date such as "2024-03-01", not "${String(logicalDate)}".`,
      );
    }
    if (dates.some((date) => date.getTime() !== time))
      throw new TaskflowError(
        "invalid",
        `"${dag.id}" runs perDate, so all its triggers must have the run's logical date.`,
      );
    return {
      params,
      logicalDate: time,
      latestUntil: isLatest ? Infinity : 0,
      ...(triggers && { kind: "asset" }),
      ...(starts.length > 0 && { intervalStart: Math.min(...starts) }),
    };
  }

  private async play(): Promise<void> {
    const { clock, runner, scheduler } = this;
    let stopped = false;
    void scheduler.stopped.then(() => (stopped = true));
    for (let jumps = 0; !stopped; await nextTurn()) {
      clock.advanceTo(0);
      if (await this.attend()) continue;
      if (runner.busy > 0) await waitAtMost(LONGEST_WAIT, new Promise<void>((wake) => (this.wake = wake)));
      else if (!scheduler.idle) continue;
      else if (!scheduler.hasWork) return;
      else if (clock.next === undefined || ++jumps > MOST_JUMPS) throw this.stuck(clock.next !== undefined);
      else clock.advanceTo(clock.next);
    }
  }

  /** Answers an approval, or starts the run that a `waitFor` needs. Returns whether there was one. */
  private async attend(): Promise<boolean> {
    for (const [key, row] of this.waiting) {
      const reason = parsed<Reason>(row.reason);
      const answer = reason?.type === "approval" ? this.options.approvals?.[row.task_id] : undefined;
      if (answer !== undefined) {
        this.waiting.delete(key);
        const selection = { taskId: row.task_id, mapIndex: parseMapKey(row.map_key) };
        const values = typeof answer === "object" ? answer : undefined;
        await this.scheduler.command(row.run_id, {
          type: "approve",
          ...selection,
          approved: answer !== false,
          values,
          by: "the test",
        });
        return true;
      }
      if (reason?.type === "other_dag" && reason.runId === undefined) {
        this.waiting.delete(key);
        const { dagId, logicalDate } = reason;
        await this.scheduler.trigger({ dagId, logicalDate, idempotencyKey: `awaited ${logicalDate}` });
        return true;
      }
    }
    return false;
  }

  private stuck(repeating: boolean): TaskflowError {
    const waits = [...this.waiting.values()].slice(0, 5).map((row) => {
      const reason = parsed<Reason>(row.reason);
      return `\n  ${instanceName(row.task_id, parseMapKey(row.map_key))}: ${reason ? describeReason(reason) : "waiting"}`;
    });
    const message = repeating
      ? `The run had not ended after ${MOST_JUMPS.toLocaleString("en-US")} delays. Give its sensors a timeout, or stub them.`
      : "The run can never end. Answer its approvals with the approvals option, stub what it waits for, and give each pool a slot.";
    return new TaskflowError("failed", message + waits.join(""));
  }
}
