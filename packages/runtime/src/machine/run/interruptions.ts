import { instanceKey } from "../../graph/map-key.js";
import { chunksOf } from "../../graph/spans.js";
import type { AttemptResult } from "../../runners/types.js";
import type { RecoveredRow } from "../../store/rows.js";
import type { Inheritance } from "../ports.js";
import { ask, type Routine } from "../routines.js";
import type { ExecutionServices } from "./execution.js";
import { instanceOf } from "./history.js";
import { blankRow, type Instance } from "./instance.js";
import type { RunRecord } from "./record.js";

const UNKNOWN_FATE = {
  type: "interrupted",
  message:
    "The attempt was interrupted: its scheduler or host died, and no journal says how far it got. `taskflow resume` runs it again.",
} as const;

const attemptKey = (row: Omit<RecoveredRow, "result">): string =>
  `${row.attempt} ${instanceKey(row.task_id, row.map_key)}`;

/**
 * Goes through the attempts that were running when the run's last owner died. It adopts those that are `left` running,
 * and concludes each of the others with what `recovered` proves of it.
 */
export function* concludeInterrupted(
  record: RunRecord,
  { recovered, left }: Pick<Inheritance, "recovered" | "left">,
  { options: { slice }, dispatcher }: ExecutionServices,
): Routine {
  const known = new Map(recovered.map((row) => [attemptKey(row), row.result]));
  const places = new Map(left.map((row) => [attemptKey(row), row]));
  const running = [...(yield* ask("spans", record.id)).all()].filter(({ state }) => state === "running");
  let unknown = 0;
  for (const spans of chunksOf(running, slice)) {
    const rows = yield* ask("rows", record.id, spans);
    for (const row of rows) {
      const instance = instanceOf(record, row);
      const where = places.get(attemptKey(row));
      if (instance && where) {
        places.delete(attemptKey(row));
        record.output.afterCommit({ type: "adopt", job: dispatcher.adopt(instance), where });
        continue;
      }
      const proof = known.get(attemptKey(row));
      if (proof === undefined) unknown++;
      const result = proof && (JSON.parse(proof) as AttemptResult);
      if (instance) instance.conclude(result || { outcome: UNKNOWN_FATE, startedAt: 0, endedAt: record.facts.now });
      else record.output.remove("instances", row);
    }
  }
  for (const row of places.values()) record.output.remove("leftOfInstance", row);
  if (recovered.length > 0) record.output.remove("recoveredOfRun", { run_id: record.id });
  if (unknown === 0) return;
  const cause = "as after a power cut, or if .taskflow/journals was removed";
  const message = `No journal says what became of ${unknown} of the attempts of the run ${record.id}, ${cause}. They count as interrupted.`;
  record.output.afterCommit({ type: "warn", message });
}

/** Adopts the remote attempts that `concludeInterrupted` had not reached when the run broke, so that they can be aborted. */
export function* adoptRemaining(
  record: RunRecord,
  running: ReadonlySet<Instance>,
  { dispatcher }: ExecutionServices,
): Routine {
  const adopted = new Set([...running].map(({ row }) => attemptKey(row)));
  for (const where of (yield* ask("inheritance", record.id)).left) {
    const instance = instanceOf(record, blankRow(record.id, where.task_id, where.map_key, where.attempt));
    if (instance && !adopted.has(attemptKey(where)))
      record.output.afterCommit({ type: "adopt", job: dispatcher.adopt(instance), where });
  }
}
