/** What the operators and the worker both know of outside jobs: the record of one, and how to cancel it from that alone. */
import { TaskflowError } from "./errors.js";

/** Stored before its job starts. */
export interface JobRecord {
  /** The name of the kind of job. */
  name: string;
  /** Unique to this job. A service can tell a repeated start by it. */
  token: string;
  /** The attempt that started it. */
  attempt: number;
  /** Which of that attempt's calls of this kind started it. Absent if the call had a `key`. */
  position?: number | undefined;
  /** Absent until the start has been recorded. */
  started?: { id: unknown; at: number };
  /** Set once it has ended, by the attempt that saw that. */
  finished?: { failed: boolean; attempt: number; ending?: unknown };
  /** Set while it is being cancelled, so that no later attempt follows it. */
  abandoned?: boolean;
}

/** The records of an instance's jobs. Those that are `cleared` date from before a clear. */
export interface JobRecords {
  list(): Promise<{ key: string; value: unknown; cleared: boolean }[]>;
  set(key: string, record: JobRecord): Promise<void>;
  delete(key: string): Promise<void>;
}

type Cancel = (record: JobRecord) => Promise<void>;

const KINDS = Symbol.for("taskflow.jobKinds");
const kinds = (): Map<string, Cancel> => ((globalThis as { [KINDS]?: Map<string, Cancel> })[KINDS] ??= new Map());

export function registerJobKind(name: string, cancel: Cancel): void {
  kinds().set(name, cancel);
}

export async function cancelRecordedJob(record: JobRecord): Promise<void> {
  const cancel = kinds().get(record.name);
  if (cancel) return cancel(record);
  throw new TaskflowError(
    "not_found",
    `The outside job "${record.name}" may still be running, as its definition was not found. Call outsideJob() at the top level of a file that the DAG imports.`,
  );
}
