import type { DagPlan, TaskPlan } from "../graph/plan.js";

/** How long attempts take: a moving average in milliseconds, and how many it rests on. */
export interface Pace {
  average: number;
  samples: number;
}

const byPlan = new WeakMap<DagPlan, Map<string, Pace>>();
const byTask = new WeakMap<TaskPlan, Pace>();

/** The tasks of one method share a pace, since those that a loop makes each run only once in a run. */
export function paceOf(plan: DagPlan, task: TaskPlan): Pace {
  let pace = byTask.get(task);
  if (pace) return pace;
  const { manifest } = task;
  const method = "code" in manifest ? `${manifest.code.class} ${manifest.code.method}` : "";
  const known = byPlan.get(plan) ?? new Map<string, Pace>();
  pace = known.get(method) ?? { average: 0, samples: 0 };
  byPlan.set(plan, known.set(method, pace));
  byTask.set(task, pace);
  return pace;
}

export function addSample(pace: Pace, duration: number): void {
  pace.average += (duration - pace.average) / Math.min(++pace.samples, 32);
}
