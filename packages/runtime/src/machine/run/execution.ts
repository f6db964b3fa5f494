/**
 * One graph of a run, carried out: what the graph reports ready goes through the gates and gets in line, and each
 * instance's end goes back to the graph. A command drops the execution, and a new one is built from the rewritten rows.
 */
import { errorInfo, type ErrorInfo } from "@taskflow/sdk/errors";
import type { MapIndex } from "@taskflow/sdk/states";
import { limitedGroupsOf } from "../../graph/limited-groups.js";
import { instanceKey, mapKey } from "../../graph/map-key.js";
import type { TaskPlan } from "../../graph/plan.js";
import { advance, sliceSpan } from "../../graph/spans.js";
import type { Change, Ending, Inputs, RunGraph, Settled, StoredValue } from "../../graph/types.js";
import type { Outcome } from "../../runners/types.js";
import type { Dispatcher } from "../dispatch/dispatcher.js";
import { type RangeSource, ReadyRange } from "../dispatch/range.js";
import { Gates } from "../gates/index.js";
import type { PlaceWaiters } from "../limits/group-max-active.js";
import { type RoutineGroup, nextCommit, type Routine, type Routines, Signal, sleepUntil } from "../routines.js";
import type { MachineOptions } from "../types.js";
import type { Watches } from "../watches.js";
import { GroupItems, type ItemsHost } from "./group-items.js";
import type { History } from "./history.js";
import type { Instance } from "./instance.js";
import { forListeners, hasListener } from "./notices.js";
import type { RunRecord } from "./record.js";
import { readEncoded } from "./values.js";
import { beginWaiting, waysToEnd } from "./waiters.js";

export type Finished = Extract<Change, { type: "finished" }>;

/** What the executions of one machine share. */
export interface ExecutionServices {
  options: MachineOptions;
  routines: Routines;
  dispatcher: Dispatcher;
  watches: Watches;
  placeWaiters: PlaceWaiters;
}

export class Execution implements RangeSource {
  readonly ranges = new Set<ReadyRange>();
  /** The instances that the graph has reported, that have a row and have not ended. By `instanceKey`. */
  readonly active = new Map<string, Instance>();
  readonly routines: RoutineGroup;
  /** Whether the graph has reported anything as ready. */
  hadWork = false;
  /** Raised when `hadWork` becomes true. */
  readonly firstWork = new Signal();
  readonly #gates: Gates;
  readonly #items: GroupItems | undefined;
  /** What the graph has decided, and the instances to cancel, from `#done` on. */
  readonly #backlog: (Change | { type: "cancel"; instance: Instance })[] = [];
  #done = 0;
  #isWorking = false;
  /** The instances that the graph has ended, and whose attempts have yet to go. */
  #aborting: Set<Instance> | undefined;
  /** How many values the graph waits for. */
  #fetching = 0;
  /** The work that waits for the run to be admitted, if it has not been. */
  #held: (() => void)[] | undefined;
  /** The place in line of each outermost mapped group, by its id. */
  #arrivals: Map<string, number> | undefined;

  /** @param onFinished Gives what ends the run, once every instance has ended. */
  constructor(
    readonly record: RunRecord,
    readonly graph: RunGraph,
    readonly history: History,
    private readonly services: ExecutionServices,
    private readonly onFinished: (finished: Finished) => Routine,
    retry: ItemsHost["retry"],
  ) {
    this.routines = services.routines.group(record.id);
    this.#gates = new Gates(this.routines, services.watches, {
      passed: (range) => this.#passed(range),
      ended: (instance, ending) => this.end(instance, ending),
    });
    if (limitedGroupsOf(record.plan).all.length === 0) return;
    const isAtRest = (): boolean => !this.#isWorking && this.#fetching === 0 && !this.#aborting?.size;
    const pass = (range: ReadyRange): void => this.#passed(range);
    this.#items = new GroupItems({ record, graph, routines: this.routines, isAtRest, pass, retry }, services);
  }

  /** Whether it has conclusions left to draw or to act on. */
  get isWorking(): boolean {
    return this.#isWorking;
  }

  /** With `held`, it draws conclusions, and starts nothing until `release`. */
  start(held: boolean): void {
    if (held) this.#held = [];
    this.#apply(this.graph.start(this.record.row.stopping !== null));
  }

  release(): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const work of held) work();
  }

  /** Drops all that waits. Running attempts go on, and the next execution takes them up. */
  drop(): void {
    this.routines.stop();
    for (const range of this.ranges) range.drop();
  }

  /** Cancels every instance that `record.isUnwanted`. */
  windDown(): void {
    const { record } = this;
    for (const range of this.ranges) {
      const { task, mapIndex, count, instance } = range;
      if (!record.isUnwanted(task)) continue;
      if (!instance) this.#backlog.push({ type: "ready", taskId: task.id, mapIndex, count });
      range.drop();
    }
    for (const instance of this.active.values()) {
      if (!record.isUnwanted(instance.task)) continue;
      if (instance.attempt) instance.abandon();
      else this.#backlog.push({ type: "cancel", instance });
    }
    this.release();
    this.#apply(this.graph.cancel());
  }

  releasePlaces(): void {
    this.#items?.releasePlaces();
  }

  activate(task: TaskPlan, mapIndex: MapIndex): Instance {
    const instance = this.history.instance(task, mapIndex);
    this.active.set(instance.key, instance);
    return instance;
  }

  lastAttempt(task: TaskPlan, mapIndex: MapIndex): number {
    return this.history.lastAttempt(task.id, mapIndex);
  }

  inputs({ task, mapIndex }: Pick<Instance, "task" | "mapIndex">): Inputs {
    return this.graph.inputs(task.id, mapIndex);
  }

  /** Ends an active instance that has no running attempt. */
  end(instance: Instance, ending: Ending): void {
    instance.end(ending);
    this.proceedWith(instance);
  }

  /** Goes on from the state that an instance's row has. One that never started keeps its place in `range`. */
  proceedWith(instance: Instance, range?: ReadyRange): void {
    const { row, task, progress } = instance;
    if (this.#aborting?.delete(instance)) this.#apply([]);
    if (this.active.get(instance.key) !== instance) return;
    const settled =
      instance.settled ?? (this.#held || this.record.row.stopping ? undefined : this.#items?.failureOf(instance));
    if (settled) {
      this.active.delete(instance.key);
      this.#apply(this.graph.settle(settled));
    } else if (this.record.isUnwanted(task)) this.#cancel(instance);
    else if (instance.attempt) return;
    else if (row.state === "queued" && range?.source === this && !row.stale) this.#passed(range.forInstance(instance));
    else if (this.#held) this.#held.push(() => this.proceedWith(instance));
    else if (row.state === "up_for_retry" || (row.state === "waiting" && progress.sensing))
      instance.routines = [this.routines.start(this.#rest(instance))];
    // A newer build may have code where the run was waiting.
    else if (row.state !== "waiting" || "code" in task.manifest) this.#offerInstance(instance);
    else this.#wait(instance);
  }

  /** Acting on a change may end an instance and so bring more. Those wait their turn, which keeps the stack flat. */
  #apply(changes: readonly Change[]): void {
    for (const change of changes) this.#backlog.push(change);
    if (this.#isWorking) return;
    this.#isWorking = true;
    if (!this.#workSlice()) this.routines.start(this.#workInSlices());
  }

  *#workInSlices(): Routine {
    do yield* nextCommit();
    while (!this.#workSlice());
  }

  /** Returns whether the backlog is done. */
  #workSlice(): boolean {
    const backlog = this.#backlog;
    const { slice } = this.services.options;
    for (let room = slice; room > 0;) {
      const next = backlog[this.#done++];
      if (next?.type === "ready") {
        const { taskId, mapIndex, count } = sliceSpan(next, 0, slice);
        if (count < next.count) backlog[--this.#done] = sliceSpan(next, count);
        room -= count;
        this.#ready(this.record.plan.task(taskId), mapIndex, count);
      } else if (next) {
        room--;
        this.#act(next);
      } else {
        this.#done = backlog.length = 0;
        if (this.graph.busy) {
          for (const change of this.graph.proceed()) backlog.push(change);
          return false;
        }
        this.#isWorking = false;
        if (this.#fetching === 0) this.history.dropExpansions();
        this.#items?.rested();
        return true;
      }
    }
    backlog.splice(0, this.#done);
    this.#done = 0;
    return false;
  }

  #act(change: Exclude<Change, { type: "ready" }> | { type: "cancel"; instance: Instance }): void {
    if (change.type === "settled") this.#decided(change);
    else if (change.type === "expanded") this.history.expanded(change);
    else if (change.type === "cancel") this.proceedWith(change.instance);
    else if (change.type === "finished") {
      if (!this.#items?.awaitsRetry) this.routines.start(this.onFinished(change));
    } else {
      this.#fetching++;
      this.routines.start(this.#fetch(change.handle));
    }
  }

  /** Records an end that the graph decided by itself. */
  #decided(decision: Settled): void {
    const { record, history } = this;
    const { taskId, mapIndex, state } = decision;
    const ending = state === "cancelled" && record.row.stopping ? { ...decision, reason: record.stopReason } : decision;
    const unfinished =
      history.unfinished.size > 0 ? history.unfinished.get(instanceKey(taskId, mapKey(mapIndex))) : undefined;
    if (unfinished?.attempt) {
      unfinished.attempt.decided = ending;
      unfinished.abandon();
      (this.#aborting ??= new Set()).add(unfinished);
    } else if (!unfinished?.settled) (unfinished ?? history.instance(record.plan.task(taskId), mapIndex)).end(ending);
  }

  *#fetch(handle: StoredValue): Routine {
    let encoded: string | ErrorInfo;
    try {
      encoded = yield* readEncoded(this.record.row.build, handle);
    } catch (error) {
      encoded = errorInfo(error);
    }
    this.#fetching--;
    this.#apply(this.graph.provide(handle, encoded));
  }

  /** Instances that have a row already take up where it says that they were. */
  #ready(task: TaskPlan, mapIndex: MapIndex, count: number): void {
    const { unfinished } = this.history;
    const arrival = this.#arrivalOf(task);
    const offerFresh = (from: number, to: number): void => {
      if (to > from) this.#offer(new ReadyRange(this, task, advance(mapIndex, from), to - from, arrival));
    };
    if (!this.hadWork) this.firstWork.raise();
    this.hadWork = true;
    let fresh = 0;
    for (let offset = 0; offset < count && unfinished.size > 0; offset++) {
      const instance = unfinished.get(instanceKey(task.id, mapKey(advance(mapIndex, offset))));
      if (!instance) continue;
      offerFresh(fresh, offset);
      fresh = offset + 1;
      unfinished.delete(instance.key);
      this.active.set(instance.key, instance);
      if (instance.row.state === "queued") this.#offerInstance(instance, arrival);
      else this.proceedWith(instance);
    }
    offerFresh(fresh, count);
  }

  /** The instances of a mapped group keep the group's place in line, so each item is finished before the next is begun. */
  #arrivalOf({ inMappedGroup, levels }: TaskPlan): number {
    const { dispatcher } = this.services;
    if (!inMappedGroup) return dispatcher.nextArrival();
    const arrivals = (this.#arrivals ??= new Map<string, number>());
    if (!arrivals.has(levels[0]!)) arrivals.set(levels[0]!, dispatcher.nextArrival());
    return arrivals.get(levels[0]!)!;
  }

  #offerInstance(instance: Instance, arrival: number = this.services.dispatcher.nextArrival()): void {
    const offer = (): void => this.#offer(new ReadyRange(this, instance.task, instance.mapIndex, 1, arrival, instance));
    if (instance.row.stale) instance.routines = [this.routines.start(this.#offerStale(instance, offer))];
    else offer();
  }

  *#offerStale(instance: Instance, offer: () => void): Routine {
    yield* instance.readRemains();
    offer();
  }

  #offer(range: ReadyRange): void {
    const { record } = this;
    if (record.isUnwanted(range.task)) while (range.count > 0) this.#cancel(range.takeFirst());
    else if (this.#held) this.#held.push(() => range.count > 0 && this.#offer(range));
    else {
      for (let offset = 0; offset < range.count && hasListener(record.config, "onTaskQueued"); offset++)
        record.emit(forListeners(record.config, "onTaskQueued", { ...range.attemptAt(offset), state: "queued" }));
      this.#gates.enter(range);
    }
  }

  #passed(range: ReadyRange): void {
    if (this.#items?.admits(range) === false) return;
    if ("code" in range.task.manifest) return this.services.dispatcher.lines.push(range);
    while (range.count > 0) {
      const instance = range.takeFirst();
      beginWaiting(instance);
      this.#wait(instance);
    }
  }

  /** Ends an instance as cancelled: at once or, if it is running, when its attempt has gone. */
  #cancel(instance: Instance): void {
    if (instance.attempt) instance.abandon();
    else this.end(instance, { state: "cancelled", reason: this.record.stopReason });
  }

  /** Offers the instance again when its retry or its sensor's next check is due. */
  *#rest(instance: Instance): Routine {
    const wakeAt = instance.progress.wakeAt!;
    // Those who watch commits would otherwise never see the attempt that has just ended.
    yield* wakeAt > this.record.facts.now ? sleepUntil(wakeAt) : nextCommit();
    this.#offerInstance(instance);
  }

  #wait(instance: Instance): void {
    const ways = waysToEnd(instance, this.inputs(instance), this.services.watches);
    instance.routines = ways.map((way) => this.routines.start(this.#concludeWith(instance, way)));
  }

  *#concludeWith(instance: Instance, way: Routine<Outcome | undefined>): Routine {
    const outcome = yield* way;
    if (!outcome) return;
    instance.conclude({ outcome, startedAt: 0, endedAt: this.record.facts.now });
    this.proceedWith(instance);
  }
}
