/** Plays one build on a real scheduler and timetable, with a store in memory and a clock that only jumps. */
import { setImmediate as nextTurn } from "node:timers/promises";
import { decode, encode } from "@taskflow/sdk/codec";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import type { Manifest } from "@taskflow/sdk/manifest";
import { isFinal } from "@taskflow/sdk/states";
import { suggest } from "@taskflow/sdk/suggest";
import { Builds } from "../builds/builds.js";
import { systemTimers } from "../clock.js";
import { mapKey, parseMapKey } from "../graph/map-key.js";
import { idsOf } from "../graph/renames.js";
import type { Committed } from "../machine/types.js";
import { countRuns, countSlaMisses } from "../queries/forecast.js";
import type { Outlook } from "../queries/shapes/forecast.js";
import type { Caller, Calls } from "../runners/types.js";
import { Scheduler } from "../shell/scheduler.js";
import type { Store } from "../store.js";
import type { Database } from "../store/database.js";
import { applyDeclaredPools } from "../store/declared-pools.js";
import { copyBuildTime, resizePool, type Snapshot, writeSnapshot } from "../store/forecast.js";
import { openDatabase } from "../store/open.js";
import { readPoolSizes } from "../store/run-reads.js";
import { VirtualClock } from "../testing/virtual-clock.js";
import { startTimetable } from "../timetable/timetable.js";
import { copyUnfinished, pastAnswers } from "./past.js";
import { type RecordedDag, AttemptReplay } from "./replay.js";
import { type LaneSupply, ReplayRunner } from "./runner.js";
import { Tally } from "./tally.js";

/** The hash of the stand-ins, which no real build has. */
const BUILD = "forecast";
/** No other process writes to the store, so the timetable needs few looks at it. */
const POLL_INTERVAL = 60_000;
/** A server's slow tick stores what lags about this soon. */
const LAG = 100;
export const MOST_ATTEMPTS = 2_000_000;

export interface Scenario {
  from: number;
  to: number;
  snapshot: Snapshot;
  manifest: Manifest;
  dags: ReadonlyMap<string, RecordedDag>;
  /** Whether the config's pools are applied, as by a deploy. */
  isNew: boolean;
  pools: Readonly<Record<string, number>>;
  lanes: LaneSupply;
}

export function tooLarge(): TaskflowError {
  const limit = MOST_ATTEMPTS.toLocaleString("en-US");
  return new TaskflowError("invalid", `A forecast plays at most ${limit} runs and attempts. Ask for fewer days.`);
}

/** Only reads from `store`. */
export async function play(store: Store, scenario: Scenario): Promise<Outlook> {
  const db = await openDatabase(":memory:");
  try {
    await writeSnapshot(db, scenario.snapshot);
    if (scenario.isNew) await applyDeclaredPools(db, scenario.manifest.config);
    const names = [...(await readPoolSizes(db)).keys()];
    for (const [name, slots] of Object.entries(scenario.pools)) {
      if (!(await resizePool(db, name, slots)))
        throw new TaskflowError("not_found", `There is no pool "${name}". ${suggest(name, names)}`);
    }
    return await playOn(db, store, scenario);
  } finally {
    await db.close();
  }
}

async function playOn(db: Database, store: Store, scenario: Scenario): Promise<Outlook> {
  const { from, to, manifest, dags, lanes } = scenario;
  const clock = new VirtualClock(() => from);
  const replay = new AttemptReplay(dags, from);
  const tally = new Tally(await readPoolSizes(db));
  const played = { db, builds: await saveStandIns(db, store, scenario) };
  let [runs, failure]: [number, unknown] = [0, undefined];
  const fail = (error: unknown): void => void (failure ??= error);
  const scheduler = await Scheduler.start(played, {
    kind: "serve",
    connect: () => ({ runner: new ReplayRunner(lanes, clock, replay, tally), caller: callerOf(dags, replay) }),
    answers: (own) => pastAnswers(store.db, own, replay),
    environment: {
      clock,
      // The slow tick would take most of the time, and has nothing to notice.
      timers: { ...systemTimers, after: () => () => {} },
      newId: () => `z${String(++runs).padStart(9, "0")}`,
      keptCharacters: Infinity,
    },
    warn: (message) => fail(new TaskflowError("failed", message)),
  });
  void scheduler.stopped.then(fail);
  scheduler.onReserving = (ready) => tally.started(ready, clock.now());
  scheduler.onCommit(attendant(scheduler, clock, dags, replay));
  for (const runId of await copyUnfinished(db, dags.values(), BUILD, from)) scheduler.adopt(runId).catch(fail);
  const problems = new Map<string, string>();
  await startTimetable(played, scheduler, {
    clock,
    pollInterval: POLL_INTERVAL,
    lastRetry: Infinity,
    onError: (error, dagId) => (dagId === undefined ? fail(error) : problems.set(dagId, messageOf(error))),
  });

  for (let now = from; now < to; now = clock.now()) {
    do {
      clock.advanceTo(now);
      await nextTurn();
      if (failure) throw failure;
      if (runs + tally.attempts > MOST_ATTEMPTS) throw tooLarge();
    } while (!scheduler.isQuiet || (clock.next ?? Infinity) <= now);
    const next = Math.min(clock.next ?? to, to);
    tally.pass(now, next, scheduler.lines);
    if (next === to) break;
    clock.advanceTo(next);
  }

  const counted = await countRuns(db, to);
  return {
    build: manifest.hash,
    runs: counted.reduce((sum, dag) => sum + dag.runs, 0),
    ...tally.report(to - from, scheduler.lines),
    slaMisses: await countSlaMisses(db, to),
    dags: counted.map((row) => {
      const { history, plan } = dags.get(row.dagId)!;
      return { ...row, noHistory: history.missing(plan) };
    }),
    problems: [...problems].map(([dagId, message]) => ({ dagId, message })),
  };
}

/** Makes the stand-ins the current build. The builds of the runs that have ended are read from the real store. */
async function saveStandIns(
  db: Database,
  store: Store,
  { manifest, dags }: Scenario,
): Promise<Pick<Builds, "current" | "manifest" | "plan" | "file">> {
  const config = { ...manifest.config, listeners: [], outsideJobs: false };
  const standIns = {
    ...manifest,
    hash: BUILD,
    config,
    files: [],
    dags: [...dags.values()].map(({ standIn }) => standIn),
  };
  const own = new Builds(db, store.project);
  await own.save({ manifest: standIns, files: new Map() }, { current: true });
  await copyBuildTime(db, store.db, manifest.hash);
  const of = (hash: string): Builds => (hash === BUILD ? own : store.builds);
  return {
    current: async () => standIns,
    manifest: (hash) => of(hash).manifest(hash),
    plan: (hash, dagId) => of(hash).plan(hash, dagId),
    file: async () => undefined,
  };
}

/** Answers for the user code that is no attempt. `policies.taskInstance` decides as it did in the recorded run. */
function callerOf(dags: ReadonlyMap<string, RecordedDag>, replay: AttemptReplay): Caller {
  const calls: Partial<Calls> = {
    parseParams: ({ dagId, params }) =>
      params.map((given) => ({ params: encode({ ...dags.get(dagId)!.params, ...(decode(given) as object) }) })),
    instancePolicy: ({ run, attempts }) =>
      attempts.map(({ taskId, mapIndex }) => {
        const { pool, slots, queue } = replay.recorded(run, taskId, mapKey(mapIndex))?.row ?? {};
        const { pools } = dags.get(run.dagId)!.plan.task(taskId).manifest.options;
        return { settings: { ...(pool && slots && !pools && { pool, poolSlots: slots }), ...(queue && { queue }) } };
      }),
  };
  return { call: async (_build, name, request) => calls[name]!(request as never) as never };
}

/** Plays the people who approve, and stands in for the slow tick where another run waits for a task. */
function attendant(
  scheduler: Scheduler,
  clock: VirtualClock,
  dags: ReadonlyMap<string, RecordedDag>,
  replay: AttemptReplay,
): (rows: Committed) => void {
  const awaited = new Set<string>();
  for (const task of [...dags.values()].flatMap(({ standIn }) => standIn.tasks)) {
    if (task.kind === "waitFor" && task.task) awaited.add(task.task);
    if (task.options.dependsOnPast && (task.map ?? task.group)) awaited.add(task.id);
  }
  for (const { plan } of dags.values())
    for (const { id } of plan.tasks) if (idsOf(plan, id).some((each) => awaited.has(each))) awaited.add(id);
  let lagsUntil = 0;
  return ({ instances }) => {
    for (const { run_id: runId, task_id: taskId, map_key: key, state, reason } of instances) {
      if (isFinal(state) && awaited.has(taskId) && lagsUntil <= clock.now())
        clock.at((lagsUntil = clock.now() + LAG), () => scheduler.storeWhatLags());
      if (state !== "waiting" || !reason?.startsWith('{"type":"approval"')) continue;
      const { dag_id: dagId, logical_date: logicalDate } = scheduler.rowOf(runId)!;
      const approve = { type: "approve", taskId, mapIndex: parseMapKey(key), approved: true, by: BUILD } as const;
      // It is refused if its timeout came first.
      const answer = (): void => void scheduler.command(runId, approve).catch(() => {});
      clock.at(clock.now() + replay.remaining({ runId, dagId, logicalDate }, taskId, key), answer);
    }
  };
}
