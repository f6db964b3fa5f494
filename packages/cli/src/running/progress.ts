/** Reads a run's progress from the store, so that it shows whichever process owns the run. */
import { setTimeout as sleep } from "node:timers/promises";
import { isOutage, type TaskSummary } from "@taskflow/runtime/api";
import type { Api } from "../api.js";
import { oneLine } from "../output.js";

/** Reading shares a thread with the scheduler, so it rests this many times as long as it took. */
const REST_FACTOR = 30;
const MOST_EXPLAINED = 50;

export interface TaskProgress extends TaskSummary {
  /** What it waits for, if it does. */
  waitsFor?: string | undefined;
}

/** Shows a run as it goes. */
export interface ProgressView {
  /** How often it wants an update, in milliseconds. */
  interval: number;
  update(tasks: readonly TaskProgress[]): void;
  /** Writes a line that stays. */
  say(line: string): void;
  /** Shows the tasks as they ended. */
  finish(tasks: readonly TaskProgress[]): void;
}

/** A run's tasks, with what each waits for. */
export async function readProgress({ call }: Api, runId: string): Promise<TaskProgress[]> {
  const tasks: TaskProgress[] = (await call("listRunTasks", { runId })).items;
  // Waiting for a process is normal while their number grows.
  for (const task of tasks)
    task.waitsFor = task.state === "queued" && task.wait?.type !== "process" ? task.wait?.text : undefined;
  const waiting = tasks.filter(({ state }) => state === "waiting" || state === "up_for_retry");
  for (const task of waiting.slice(0, MOST_EXPLAINED)) {
    const [first] = (await call("listInstances", { runId, taskId: task.id, state: task.state, limit: 1 })).items;
    task.waitsFor = [
      first?.error &&
        task.state === "up_for_retry" &&
        `It failed with ${JSON.stringify(oneLine(first.error.message))}.`,
      first?.reason?.text,
      first?.reason?.type === "approval" && `(taskflow tasks approve ${runId} ${task.id})`,
    ]
      .filter(Boolean)
      .join(" ");
  }
  return tasks;
}

/** Updates the view until `signal` aborts. */
export async function watchProgress(api: Api, runId: string, view: ProgressView, signal: AbortSignal): Promise<void> {
  for (let rest = view.interval; await sleep(rest, true, { signal }).catch(() => false);) {
    const start = performance.now();
    const tasks = await readProgress(api, runId).catch((error: unknown) => {
      if (!isOutage(error)) throw error;
    });
    if (!tasks) continue;
    view.update(tasks);
    rest = Math.max(view.interval, (performance.now() - start) * REST_FACTOR);
  }
}
