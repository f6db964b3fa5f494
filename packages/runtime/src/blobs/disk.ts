import { closeSync, fsync, openSync } from "node:fs";
import { promisify } from "node:util";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";

/** The `code` of a system error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** Gives `fallback` if `work` fails because a file is missing. */
export async function ifMissing<T>(work: Promise<T>, fallback: T): Promise<T> {
  try {
    return await work;
  } catch (error) {
    if (codeOf(error) === "ENOENT") return fallback;
    throw error;
  }
}

/** The error for a failed write of `what` below `folder`. */
export function writeFailure(what: string, folder: string, cause: unknown): TaskflowError {
  const full = codeOf(cause) === "ENOSPC" || codeOf(cause) === "EDQUOT";
  const why = full ? "the disk is full. Free some space, or move the state with TASKFLOW_HOME." : messageOf(cause);
  return new TaskflowError("failed", `Could not write ${what} to ${folder}: ${why}`);
}

/** Makes a file's content, or the names in a folder, survive a power cut. Only the wait goes to another thread. */
export async function syncPath(target: string): Promise<void> {
  const descriptor = openSync(target, "r");
  await promisify(fsync)(descriptor).finally(() => closeSync(descriptor));
}
