import type { Duration } from "@taskflow/sdk/duration";
import { TaskflowError } from "@taskflow/sdk/errors";
import { registerJobKind } from "@taskflow/sdk/job-records";
import { lazy } from "../lazy.js";

/** What `check` says of a job. */
export type JobStatus<Result> =
  | { state: "running" }
  | { state: "success"; result: Result }
  | { state: "failed"; error: string };

/** Options that every kind of outside job takes. */
export interface JobOptions {
  /** Names this job among the instance's. Default: a hash of its input, which must then be the same on each attempt. */
  key?: string | undefined;
  /** Cancels the job, as the task's timeout and a cancel do. Default: none. */
  signal?: AbortSignal | undefined;
}

/** How a job is awaited. */
export interface JobWait {
  /** The time between two checks. Default: `"30s"`. */
  every?: Duration | undefined;
  /** Cancels the job, and throws, once this long has passed since its start. Default: never. */
  timeout?: Duration | undefined;
}

/** How to run one kind of job in another system. `Id` is any small value that can cross between tasks. */
export interface JobDefinition<
  Input,
  Id,
  Result,
  Status extends JobStatus<Result> = JobStatus<Result>,
> extends JobWait {
  /** Unique in the project. */
  name: string;
  /** Starts a job. After a crash it may be called again with the same `token`, so give that to the service. */
  start(input: Input, job: { token: string }): Id | Promise<Id>;
  /** A throw fails the attempt and leaves the job running, so a retry checks it again. */
  check(id: Id): Status | Promise<Status>;
  /** It may be called twice, or for a job that has ended. */
  cancel(id: Id): unknown;
  /** Finds the job that `start` made with this token, for a service that would start a second one. */
  find?(token: string): Id | undefined | Promise<Id | undefined>;
}

/** Runs a job, and resolves to its result. */
export type OutsideJob<Input, Result> = (input: Input, options?: JobOptions & JobWait) => Promise<Result>;

/** An outside job or a container that has ended badly. */
export class JobError extends TaskflowError {
  override readonly name: string = "JobError";

  constructor(
    message: string,
    /** That of a container, if it exited. */
    readonly exitCode?: number,
  ) {
    super("failed", message);
  }
}

const implementation = lazy(() => import("./poll.js"));
/** The code of each name's `cancel`. A file that is loaded twice defines the same again. */
const defined = new Map([
  ["container", ""],
  ["kubernetesJob", ""],
]);

/**
 * Defines a kind of job that runs in another system, such as a warehouse's query. A task that calls the result starts
 * the job once, holds no process while it waits, finds the job again after a crash, and cancels it when it must.
 * Define it at the top level of a file.
 */
export function outsideJob<
  Input = void,
  Id = string,
  Result = unknown,
  // TypeScript would infer a `Result` that may be undefined from a check that can also give "running".
  Status extends JobStatus<Result> = JobStatus<Result>,
>(
  definition: JobDefinition<Input, Id, Result, Status>,
): OutsideJob<Input, Extract<Status, { state: "success" }>["result"]>;
export function outsideJob<Input, Id, Result>(definition: JobDefinition<Input, Id, Result>): OutsideJob<Input, Result> {
  const { name } = definition;
  const steps = ["start", "check", "cancel"] as const;
  if (
    typeof name !== "string" ||
    !/^[\w .-]{1,100}$/.test(name) ||
    steps.some((step) => typeof definition[step] !== "function")
  ) {
    throw new TaskflowError(
      "invalid",
      'outsideJob takes a short name, such as "warehouse-query", and the functions start, check and cancel.',
    );
  }
  const code = String(definition.cancel);
  if ((defined.get(name) ?? code) !== code) {
    throw new TaskflowError("invalid", `Two kinds of outside job are named "${name}". Rename one.`);
  }
  defined.set(name, code);
  registerJobKind(name, async (record) => (await implementation()).cancelJob(definition, record));
  return async (input, options = {}) => (await implementation()).pollJob(definition, input, options);
}
