/** The way from "the graph says that it may start" to a place in line. */
import { isFinal, type MapIndex } from "@taskflow/sdk/states";
import { mapKey } from "../graph/map-key.js";
import type { TaskPlan } from "../graph/plan.js";
import type { Engine } from "./engine.js";
import { emitQueuedEvents } from "./events.js";
import { passGates } from "./gates.js";
import { cancelInstance, settledOf } from "./instances.js";
import { advance, instanceKey, takeFirst, type Entry, type Instance, type LiveRun } from "./live-run.js";
import { applyChanges, finishWhenQuiet } from "./progress.js";
import { resumeWaiting } from "./waiters.js";

let lastArrival = 0;

/** Whether the run is winding down without this task. */
export function isUnwanted(run: LiveRun, task: TaskPlan): boolean {
  return run.row.stopping !== null && (task.manifest.role !== "teardown" || run.row.state !== "running");
}

/** Acts on a `ready` change. Instances that have a row already take up where it says that they were. */
export function becomeReady(engine: Engine, run: LiveRun, task: TaskPlan, mapIndex: MapIndex, count: number): void {
  run.endedAs = undefined;
  if (run.row.stopping === null && (run.row.state !== "running" || engine.kind === "edit"))
    return void (run.withheld ??= []).push({ type: "ready", taskId: task.id, mapIndex, count });
  // The instances of a mapped group keep the group's place in line, so each item is finished before the next is begun.
  const group = task.inMappedGroup ? task.levels[0] : undefined;
  const arrival = (group && run.arrivals?.get(group)) || ++lastArrival;
  if (group) (run.arrivals ??= new Map()).set(group, arrival);

  let fresh = 0;
  for (let offset = 0; offset < count && run.carried.size > 0; offset++) {
    const instance = run.carried.get(instanceKey(task.id, mapKey(advance(mapIndex, offset))));
    if (!instance) continue;
    if (offset > fresh) offer(engine, newEntry(engine, run, task, advance(mapIndex, fresh), offset - fresh, arrival));
    fresh = offset + 1;
    revive(engine, instance, arrival);
  }
  if (count > fresh) offer(engine, newEntry(engine, run, task, advance(mapIndex, fresh), count - fresh, arrival));
}

function newEntry(
  engine: Engine,
  run: LiveRun,
  task: TaskPlan,
  mapIndex: MapIndex,
  count: number,
  arrival: number,
): Entry {
  const settings = task.manifest.options;
  const priority = settings.priority ?? 0;
  return {
    run,
    task,
    mapIndex,
    count,
    priority,
    arrival,
    queuedAt: engine.clock.now(),
    settings,
    instance: undefined,
    holder: undefined,
  };
}

function entryOf(engine: Engine, instance: Instance, arrival: number = ++lastArrival): Entry {
  const entry = newEntry(engine, instance.run, instance.task, instance.mapIndex, 1, arrival);
  entry.instance = instance;
  return entry;
}

function offer(engine: Engine, entry: Entry): void {
  const { run, task } = entry;
  if (isUnwanted(run, task)) {
    while (entry.count > 0) cancelInstance(engine, takeFirst(entry));
    return;
  }
  run.entries.add(entry);
  emitQueuedEvents(engine, entry);
  passGates(engine, entry);
}

function revive(engine: Engine, instance: Instance, arrival: number): void {
  const { run, row, task, key } = instance;
  run.carried.delete(key);
  if (isFinal(row.state)) return applyChanges(engine, run, run.graph!.settle(settledOf(row)));
  run.active.set(key, instance);
  if (isUnwanted(run, task)) cancelInstance(engine, instance);
  else if (instance.abort) return;
  else if (row.state === "pending" || row.state === "queued") offer(engine, entryOf(engine, instance, arrival));
  else if (instance.progress.wakeAt !== undefined && (row.state === "up_for_retry" || instance.progress.sensing))
    sleepUntilDue(engine, instance);
  // A newer build may have code where the run was waiting.
  else if ("code" in task.manifest) offer(engine, entryOf(engine, instance, arrival));
  else resumeWaiting(engine, instance);
}

/** Puts an instance whose attempt never started back in line, at its old place. */
export function offerAgain(engine: Engine, instance: Instance, old: Entry | undefined): void {
  const { run } = instance;
  if (!old || !run.active.has(instance.key)) return finishWhenQuiet(engine, run);
  const { queuedAt, settings, priority } = old;
  const entry = Object.assign(entryOf(engine, instance, old.arrival), { queuedAt, settings, priority });
  run.entries.add(entry);
  engine.dispatcher.push(entry);
}

/** Offers the instance again when its retry or its sensor's next check is due. */
export function sleepUntilDue(engine: Engine, instance: Instance): void {
  const { run, task, progress } = instance;
  if (!run.active.has(instance.key)) return finishWhenQuiet(engine, run);
  if (isUnwanted(run, task)) return cancelInstance(engine, instance);
  instance.release = engine.timer(progress.wakeAt!, () => offer(engine, entryOf(engine, instance)));
}
