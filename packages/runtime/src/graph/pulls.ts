/** What the instances of a run have read with `xcom.pull` or `taskStates`, which the wiring does not show. */
import type { MapIndex } from "@taskflow/sdk/states";
import { mapKey } from "./map-key.js";
import { advance, cutTo, type Span, StoredSpans } from "./spans.js";
import type { InstanceId } from "./types.js";

/** Instances of one task that pulled alike. `at` is the index that they named, or how many levels of their own they used. */
interface Pullers {
  taskId: string;
  at: MapIndex | number;
  spans: StoredSpans;
}

/** Whether the span has an instance at, above or below this index. */
export function touches(span: Span, mapIndex: MapIndex): boolean {
  const last = advance(span.mapIndex, span.count - 1);
  return mapIndex.every(
    (index, depth) => depth >= last.length || (span.mapIndex[depth]! <= index && index <= last[depth]!),
  );
}

export class Pulls {
  readonly #bySource = new Map<string, Map<string, Pullers>>();

  /** `source` stands for the instances at or below its index. Readers must come in the order of their map keys. */
  add(reader: InstanceId, source: InstanceId): void {
    const isOwnItem = source.mapIndex.every((index, depth) => index === reader.mapIndex[depth]);
    const key = `${isOwnItem ? source.mapIndex.length : `at${mapKey(source.mapIndex)}`} ${reader.taskId}`;
    const groups = this.#bySource.get(source.taskId) ?? new Map<string, Pullers>();
    this.#bySource.set(source.taskId, groups);
    const at = isOwnItem ? source.mapIndex.length : source.mapIndex;
    if (!groups.has(key)) groups.set(key, { taskId: reader.taskId, at, spans: new StoredSpans() });
    groups.get(key)!.spans.append(reader, "success", 0);
  }

  /** The instances that pulled from one at or below the span. */
  *readersOf(source: Span): Generator<Span> {
    for (const { taskId, at, spans } of this.#bySource.get(source.taskId)?.values() ?? []) {
      if (typeof at === "number") yield* spans.overlapping({ ...cutTo(source, at), taskId });
      else if (touches(source, at)) yield* spans.all();
    }
  }
}
