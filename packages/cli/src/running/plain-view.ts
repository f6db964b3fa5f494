/** Progress for a pipe or a file: a line when a task is seen to change, however many items it has. */
import { isFinal } from "@taskflow/sdk/states";
import { oneLine } from "../output.js";
import { taskDetails } from "../states.js";
import type { ProgressView, TaskProgress } from "./progress.js";

/** How often a task that is under way gets another line, if it is mapped. */
const REPEAT_MS = 10_000;
const STATE_WIDTH = "upstream_failed".length;

export function plainView(stream: NodeJS.WritableStream): ProgressView {
  const shown = new Map<string, { phase: string; at: number }>();
  const isNews = (task: TaskProgress): boolean => {
    if (task.state === "pending" || (task.state === "queued" && !task.waitsFor)) return false;
    const underWay = task.mapped && task.startedAt !== null && !isOver(task) && task.state !== "waiting";
    const phase = underWay ? "under way" : `${task.state} ${task.state === "waiting" ? "" : task.attempts}`;
    const last = shown.get(task.id);
    if (last?.phase === phase && !(underWay && Date.now() - last.at >= REPEAT_MS)) return false;
    // A sensor goes back and forth between waiting and running, which is no news.
    if (last?.phase === "waiting " && task.state === "running") return false;
    shown.set(task.id, { phase, at: Date.now() });
    return true;
  };
  const update = (tasks: readonly TaskProgress[]): void => {
    const lines = tasks.filter(isNews).map((task) => {
      const parts = [task.state.padEnd(STATE_WIDTH), task.id, taskDetails(task), task.waitsFor];
      return `${oneLine(parts.filter(Boolean).join("  "), 1000)}\n`;
    });
    if (lines.length > 0) stream.write(lines.join(""));
  };
  return { interval: 250, update, say: (line) => void stream.write(`${line}\n`), finish: update };
}

function isOver({ counts }: TaskProgress): boolean {
  return (Object.keys(counts) as TaskProgress["state"][]).every(isFinal);
}
