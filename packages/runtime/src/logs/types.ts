import type { MapIndex } from "@taskflow/sdk/states";

/**
 * Names one log: an attempt's, with the output of its callbacks after its own. Callbacks of a task that never started
 * write to attempt 0, and those of a run to `runLog(runId)`.
 */
export interface LogId {
  runId: string;
  taskId: string;
  mapIndex: MapIndex;
  attempt: number;
}

/** The log of a run's own callbacks and listeners. */
export function runLog(runId: string): LogId {
  return { runId, taskId: "", mapIndex: [], attempt: 0 };
}

export interface LogPiece {
  id: LogId;
  bytes: Uint8Array;
}

/** Keeps logs as bytes. A log that nothing wrote to is empty. `read.ts` turns them into text. */
export interface LogStore {
  append(id: LogId, bytes: Uint8Array): Promise<void>;
  /** Appends these in order, where that is cheaper than one at a time. */
  appendAll?(pieces: readonly LogPiece[]): Promise<void>;
  /** In bytes. */
  size(id: LogId): Promise<number>;
  /** The bytes from `start` up to `end`, or to the log's end if that comes first. */
  read(id: LogId, start: number, end: number): Promise<Uint8Array>;
  /** A task's logs that are not empty, by map index and then attempt. */
  list(runId: string, taskId: string): Promise<LogId[]>;
  removeRun(runId: string): Promise<void>;
}
