/** What a run's stored rows mean for a new graph: when the run changes owner, and after a command rewrote them. */
import { isFinal, type MapIndex } from "@taskflow/sdk/states";
import { instanceKey, mapKey, parseMapKey } from "../../graph/map-key.js";
import type { TaskPlan } from "../../graph/plan.js";
import { chunksOf, StoredSpans } from "../../graph/spans.js";
import type { Change, RunGraph, Settled } from "../../graph/types.js";
import type { ExpansionRow, InstanceRow } from "../../store/rows.js";
import type { Cursor, InstancePage } from "../ports.js";
import { ask, operate, type Routine } from "../routines.js";
import { cancelChildrenOf } from "./children.js";
import { droppedJobs } from "./dropped-jobs.js";
import { blankRow, Instance } from "./instance.js";
import type { RunRecord } from "./record.js";

/** The live form of a row, unless the run's build has no such task. */
export function instanceOf(record: RunRecord, row: InstanceRow): Instance | undefined {
  const task = record.plan.find(row.task_id);
  return task && new Instance(record, task, parseMapKey(row.map_key), row);
}

/** The rows from before a graph was built that have not ended. A new run's history is empty. */
export class History {
  /** The instances that had started or been queued, until the graph reports them. By `instanceKey`. */
  readonly unfinished = new Map<string, Instance>();
  /** The instances whose attempts go on counting: those with a pending row, and those whose row was removed. */
  #pending: StoredSpans | undefined;
  #deleted: StoredSpans | undefined;
  /** How many pending rows the graph has not reported. */
  #unreported = 0;
  /** The stored expansions that the graph has not reported again. Their rows stay meanwhile, so that queries find the items. */
  #expansions: Map<string, ExpansionRow> | undefined;

  constructor(private readonly record: RunRecord) {}

  /** Reads the rows a page at a time, and gives those that have ended to `graph`. `running` may end meanwhile. */
  *load(graph: RunGraph, running: Iterable<Instance>, pageSize: number): Routine {
    const { record, unfinished } = this;
    const inMemory = new Set<string>();
    for (const instance of running) {
      instance.task = record.plan.find(instance.task.id) ?? instance.task;
      unfinished.set(instance.key, instance);
      inMemory.add(instance.task.id);
    }
    const pending = (this.#pending = new StoredSpans());
    for (let from: Cursor | undefined = ["", ""]; from;) {
      const { briefs, unsettled, next }: InstancePage = yield* ask("page", record.id, from, pageSize);
      const ended: Settled[] = [];
      for (const brief of briefs) {
        if (inMemory.has(brief.taskId) && unfinished.has(instanceKey(brief.taskId, mapKey(brief.mapIndex)))) continue;
        if (isFinal(brief.state)) ended.push(brief as Settled);
        else if (brief.state === "pending") pending.append(brief, brief.state, brief.attempt);
      }
      graph.restore(ended);
      record.sawStale ||= briefs.some(({ isStale }) => isStale);
      for (const row of unsettled) {
        const instance = instanceOf(record, row);
        if (instance && !unfinished.has(instance.key)) unfinished.set(instance.key, instance);
      }
      from = next;
    }
    for (const { count } of pending.all()) this.#unreported += count;
    this.#deleted = yield* ask("deletedSpans", record.id);
    const expansions = yield* ask("expansions", record.id);
    this.#expansions = new Map(expansions.map((row) => [instanceKey(row.id, row.map_key), row]));
    for (const { key, settled } of unfinished.values()) if (settled && unfinished.delete(key)) graph.restore([settled]);
  }

  /** The number of the last attempt of an instance that is not in `unfinished`. */
  lastAttempt(taskId: string, mapIndex: MapIndex): number {
    return (this.#pending?.find(taskId, mapIndex) ?? this.#deleted?.find(taskId, mapIndex))?.attempt ?? 0;
  }

  /** Makes the instance for an index that the graph has reported, and that is not in `unfinished`. */
  instance(task: TaskPlan, mapIndex: MapIndex): Instance {
    const { record } = this;
    if (this.#pending?.find(task.id, mapIndex)) this.#unreported--;
    const row = blankRow(record.id, task.id, mapKey(mapIndex), this.lastAttempt(task.id, mapIndex));
    return new Instance(record, task, mapIndex, row);
  }

  expanded({ id, scope, length }: Extract<Change, { type: "expanded" }>): void {
    const { record } = this;
    const row = { run_id: record.id, id, map_key: mapKey(scope), length };
    const stored = this.#expansions?.get(instanceKey(id, row.map_key));
    if (stored) this.#expansions!.delete(instanceKey(id, row.map_key));
    if (stored?.length === length) return;
    record.touched = true;
    record.output.put("expansions", row);
  }

  /** For when the graph has drawn every conclusion that it can: the expansions that it has not reported are gone. */
  dropExpansions(): void {
    if (!this.#expansions) return;
    for (const row of this.#expansions.values()) this.record.output.remove("expansions", row);
    this.record.touched ||= this.#expansions.size > 0;
    this.#expansions = undefined;
  }

  /** For when the graph has finished: removes the items of a list that has shrunk, or of a map decided as a whole. */
  *dropUnreported(slice: number): Routine {
    const { record } = this;
    const dropped = [...this.unfinished.values()].filter(({ settled }) => !settled);
    const spans = dropped.map(({ task, mapIndex }) => ({ taskId: task.id, mapIndex, count: 1 }));
    yield* cancelChildrenOf(record, spans);
    if (spans.length > 0 && record.config.outsideJobs) record.emit(yield* droppedJobs(record, record, spans, []));
    for (const instance of dropped) {
      instance.archive();
      record.output.remove("instances", instance.row);
    }
    this.unfinished.clear();
    if (this.#unreported === 0) return;
    for (const chunk of chunksOf(this.#pending!.all(), slice)) yield* operate("removePending", record.id, chunk);
  }
}
