/** Tasks that have proved quick go several to a job, which spares each its own commit and round trip. */
import { TaskflowError } from "@taskflow/sdk/errors";
import { sizeOf } from "../../graph/inputs.js";
import type { DagPlan, TaskPlan } from "../../graph/plan.js";
import type { Inputs } from "../../graph/types.js";
import type { AttemptRequest, Job } from "../../runners/types.js";
import type { Instance } from "../run/instance.js";
import { hasListener } from "../run/notices.js";
import type { ReadyRange } from "./range.js";

/** How long a job of several attempts is meant to take, in milliseconds. */
const JOB_TIME = 12;
const MOST_ATTEMPTS = 512;
/** The most characters of a job's inputs and params. Sending more would use up the time in which the job's later attempts may start. */
const MOST_CHARACTERS = 256 * 1024;
/** The most characters of one attempt's inputs. Their JSON must fit in a string even when it is escaped twice. */
const LONGEST_INPUTS = 100_000_000;

/** How long attempts take: a moving average in milliseconds, and how many it rests on. */
interface Timing {
  average: number;
  samples: number;
}

/** The tasks of one method share a timing, since those that a loop makes each run only once in a run. */
export class Timings {
  readonly #byMethod = new WeakMap<DagPlan, Map<string, Timing>>();
  readonly #byTask = new WeakMap<TaskPlan, Timing>();

  add({ record, task }: Instance, duration: number): void {
    const timing = this.of(record.plan, task);
    // A long attempt only ends its job early, so a few of them must not keep the quick ones from sharing jobs.
    timing.average += (Math.min(duration, 2 * JOB_TIME) - timing.average) / Math.min(++timing.samples, 32);
  }

  /** Whether a job could take several of the range's instances. */
  isQuick(range: ReadyRange): boolean {
    const { average, samples } = this.of(range.record.plan, range.task);
    return samples > 0 && 2 * average <= JOB_TIME && !runsAlone(range);
  }

  of(plan: DagPlan, task: TaskPlan): Timing {
    let timing = this.#byTask.get(task);
    if (timing) return timing;
    const { manifest } = task;
    const method = "code" in manifest ? `${manifest.code.class} ${manifest.code.method}` : "";
    const known = this.#byMethod.get(plan) ?? new Map<string, Timing>();
    timing = known.get(method) ?? { average: 0, samples: 0 };
    this.#byMethod.set(plan, known.set(method, timing));
    this.#byTask.set(task, timing);
    return timing;
  }
}

/** A listener must not hear that an attempt is running, and then see it given back unstarted. */
function runsAlone({ record, task }: ReadyRange): boolean {
  return task.manifest.options.isolation === "shared" || hasListener(record.config, "onTaskRunning");
}

/** Fills one job. */
export class JobFiller {
  #time = 0;
  #characters = 0;

  constructor(
    readonly job: Job,
    private readonly timings: Timings,
  ) {}

  /** Whether the job has room for the range's first instance, whose time it then counts. */
  admits(range: ReadyRange): boolean {
    const { length } = this.job.attempts;
    const { average, samples } = this.timings.of(range.record.plan, range.task);
    // A job has at most four attempts for each one that was timed, so a few quick ones cannot make a large job.
    this.#time += runsAlone(range) || length >= 4 * samples ? Infinity : average;
    return length === 0 || (this.#time <= JOB_TIME && length < MOST_ATTEMPTS && this.#characters < MOST_CHARACTERS);
  }

  /** About how many characters the inputs take. Throws if no job could carry them. */
  measure({ task }: Instance, inputs: Inputs): number {
    const size = sizeOf(inputs);
    if (size <= LONGEST_INPUTS) return size;
    const limit = LONGEST_INPUTS.toLocaleString("en-US");
    const message = `The items that "${task.id}" reads take over ${limit} characters. Pass paths or ids in their place.`;
    throw new TaskflowError("failed", message);
  }

  add({ record: { info } }: Instance, request: Omit<AttemptRequest, "run">, size: number): void {
    const { runs, attempts } = this.job;
    const last = runs.at(-1);
    if (last !== info) {
      // The same params as the run before are not sent again.
      if (last && last.params !== info.params) this.#characters += info.params.length;
      runs.push(info);
    }
    attempts.push(Object.assign(request, { run: runs.length - 1 }));
    this.#characters += size;
  }
}
