/** Instances by the span, so that a million items which are alike take the memory of one. */
import type { MapIndex, TaskState } from "@taskflow/sdk/states";
import type { InstanceId, Reason } from "./types.js";

/** `count` instances of a task: the one at `mapIndex`, and those that follow it in the last level. */
export interface Span extends InstanceId {
  count: number;
}

/** Stored instances that agree in all that a command looks at. */
export interface StoredSpan extends Span {
  state: TaskState;
  attempt: number;
  reason: Reason["type"] | undefined;
  isStale?: boolean | undefined;
  /** Whether the store has remains of them. It is not set for a success of their own. */
  hasRemains?: boolean | undefined;
}

/** The index `offset` places further in the last level. */
export function advance(mapIndex: MapIndex, offset: number): MapIndex {
  if (offset === 0) return mapIndex;
  const next = mapIndex.slice();
  next[next.length - 1]! += offset;
  return next;
}

/** The part of a span that starts at `offset`, with at most `count` instances. */
export function sliceSpan<T extends Span>(span: T, offset: number, count: number = Infinity): T {
  if (offset === 0 && count >= span.count) return span;
  return { ...span, mapIndex: advance(span.mapIndex, offset), count: Math.min(count, span.count - offset) };
}

/** Consecutive map indexes, of whichever task. */
export type Indexes = Pick<Span, "mapIndex" | "count">;

/** The indexes without the levels below `depth`. */
export function cutTo(indexes: Indexes, depth: number): Indexes {
  return depth < indexes.mapIndex.length ? { mapIndex: indexes.mapIndex.slice(0, depth), count: 1 } : indexes;
}

/** How many places `mapIndex` is after `first` in their last level, if they differ in no other. */
export function offsetFrom(first: MapIndex, mapIndex: MapIndex): number | undefined {
  if (first.length !== mapIndex.length) return undefined;
  for (let depth = 0; depth < first.length - 1; depth++) if (first[depth] !== mapIndex[depth]) return undefined;
  return (mapIndex.at(-1) ?? 0) - (first.at(-1) ?? 0);
}

/** Whether this is one of the indexes. */
export function holds(indexes: Indexes, mapIndex: MapIndex): boolean {
  const offset = offsetFrom(indexes.mapIndex, mapIndex) ?? -1;
  return offset >= 0 && offset < indexes.count;
}

/** Orders map indexes as their map keys sort: an index comes before those below it. */
export function compareIndexes(a: MapIndex, b: MapIndex): number {
  let depth = 0;
  while (depth < a.length && a[depth] === b[depth]) depth++;
  return (a[depth] ?? -1) - (b[depth] ?? -1);
}

/** Each task's stored instances, in the order of their map keys. */
export class StoredSpans {
  readonly #tasks = new Map<string, StoredSpan[]>();
  /** For a task whose rows were read only in part: the index at and below which all were read, or null for none. */
  readonly partlyRead = new Map<string, MapIndex | null>();
  /** Whether `overlapping` was asked for rows that were not read. */
  fellShort = false;

  /** Adds an instance that sorts after all the task's others. */
  append(
    { taskId, mapIndex }: InstanceId,
    state: TaskState,
    attempt: number,
    reason?: Reason["type"],
    isStale?: boolean,
    hasRemains?: boolean,
  ): void {
    let spans = this.#tasks.get(taskId);
    if (!spans) this.#tasks.set(taskId, (spans = []));
    const last = spans.at(-1);
    const alike =
      last?.state === state &&
      last.attempt === attempt &&
      last.reason === reason &&
      last.isStale === isStale &&
      last.hasRemains === hasRemains;
    if (alike && offsetFrom(last.mapIndex, mapIndex) === last.count) last.count++;
    else spans.push({ taskId, mapIndex, count: 1, state, attempt, reason, isStale, hasRemains });
  }

  /** Sets all of a task's spans, which must be in order. */
  set(taskId: string, spans: StoredSpan[]): void {
    this.#tasks.set(taskId, spans);
  }

  *all(): Generator<StoredSpan> {
    for (const spans of this.#tasks.values()) yield* spans;
  }

  /** The span that holds exactly this instance. */
  find(taskId: string, mapIndex: MapIndex): StoredSpan | undefined {
    const spans = this.#tasks.get(taskId);
    const span = spans?.[search(spans, mapIndex)];
    return span && (offsetFrom(span.mapIndex, mapIndex) ?? -1) >= 0 ? span : undefined;
  }

  /** The instances at or below those of a span, after any with a shorter index that stand for them. */
  *overlapping({ taskId, mapIndex, count }: Span): Generator<StoredSpan> {
    const spans = this.#tasks.get(taskId) ?? [];
    const only = this.partlyRead.get(taskId);
    if (only !== undefined) {
      const isWithin = only?.every((index, depth) => index === mapIndex[depth]);
      this.fellShort ||= !isWithin || (count > 1 && only!.length === mapIndex.length);
    }
    for (let depth = 0; depth < mapIndex.length; depth++) {
      const above = mapIndex.slice(0, depth);
      const span = this.find(taskId, above);
      if (span) yield { ...span, mapIndex: above, count: 1 };
    }
    const end = mapIndex.length > 0 ? advance(mapIndex, count) : [Infinity];
    for (let at = search(spans, mapIndex); at < spans.length && compareIndexes(spans[at]!.mapIndex, end) < 0; at++) {
      const span = spans[at]!;
      const offset = offsetFrom(span.mapIndex, mapIndex);
      if (offset !== undefined) yield sliceSpan(span, Math.max(0, offset), count + Math.min(0, offset));
      else if (span.mapIndex.length > mapIndex.length) yield span;
    }
  }
}

/** The position of the first span whose last instance is not before `mapIndex`. */
function search(spans: readonly Span[], mapIndex: MapIndex): number {
  let [low, high] = [0, spans.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    const span = spans[middle]!;
    if (compareIndexes(advance(span.mapIndex, span.count - 1), mapIndex) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The tasks of these spans, each once. */
export function taskIdsOf(...lists: (readonly Span[])[]): string[] {
  const ids = new Set<string>();
  for (const spans of lists) for (const { taskId } of spans) ids.add(taskId);
  return [...ids];
}

/** Collects items, and yields after each, so that its caller can do other work. */
export function* gather<T>(items: Iterable<T>, test?: (item: T) => unknown): Generator<void, T[]> {
  const gathered: T[] = [];
  for (const item of items) {
    if (!test || test(item)) gathered.push(item);
    yield;
  }
  return gathered;
}

/** What a span costs beyond its instances, counted in instances: each takes statements of its own. */
const SPAN_WEIGHT = 8;

/** Cuts spans up and groups them, so that each group is about as much work as `size` instances. */
export function* chunksOf(spans: Iterable<Span>, size: number): Generator<Span[]> {
  let chunk: Span[] = [];
  let room = size;
  for (const { taskId, mapIndex, count } of spans) {
    for (let offset = 0; offset < count;) {
      const part = sliceSpan({ taskId, mapIndex, count }, offset, room);
      chunk.push(part);
      offset += part.count;
      room -= part.count + SPAN_WEIGHT;
      if (room > 0) continue;
      yield chunk;
      [chunk, room] = [[], size];
    }
  }
  if (chunk.length > 0) yield chunk;
}

/** What is left of `spans` without the instances of `removed`, which must not overlap each other. */
export function* subtract<T extends Span>(spans: Iterable<T>, removed: readonly Span[]): Generator<T> {
  const byTask = new Map<string, Span[]>();
  for (const span of removed.toSorted((a, b) => compareIndexes(a.mapIndex, b.mapIndex))) {
    if (!byTask.get(span.taskId)?.push(span)) byTask.set(span.taskId, [span]);
  }
  for (const span of spans) {
    const others = byTask.get(span.taskId) ?? [];
    const last = advance(span.mapIndex, span.count - 1);
    let done = 0;
    for (let at = search(others, span.mapIndex); others[at] && compareIndexes(others[at]!.mapIndex, last) <= 0; at++) {
      const offset = offsetFrom(span.mapIndex, others[at]!.mapIndex);
      if (offset === undefined) continue;
      if (offset > done) yield sliceSpan(span, done, offset - done);
      done = Math.max(done, offset + others[at]!.count);
    }
    if (done < span.count) yield sliceSpan(span, done);
  }
}
