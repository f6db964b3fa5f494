/** A job that users define. Each check of the task looks at it once, and the task waits as a sensor. */
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { exactDuration, toMilliseconds } from "@taskflow/sdk/duration";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { JobRecord } from "@taskflow/sdk/job-records";
import { findScope } from "@taskflow/sdk/scope";
import { notYet } from "@taskflow/sdk/signals";
import { unlessAborted } from "../abort.js";
import { type Ending, runJob, type Following } from "./life.js";
import { JobError, type JobDefinition, type JobOptions, type JobWait } from "./outside-job.js";

export async function pollJob<Input, Id, Result>(
  definition: JobDefinition<Input, Id, Result>,
  input: Input,
  options: JobOptions & JobWait,
): Promise<Result> {
  const { name } = definition;
  const every = toMilliseconds(options.every ?? definition.every ?? "30s", `The every of "${name}"`);
  const limit = options.timeout ?? definition.timeout;
  const timeout = limit === undefined ? Infinity : toMilliseconds(limit, `The timeout of "${name}"`);

  async function follow({ id, age, stop, canWait, log }: Following<Id>): Promise<Ending<Result>> {
    const job = `The job ${show(id)} (${name})`;
    for (;;) {
      const status = await unlessAborted(Promise.resolve(definition.check(id)), stop);
      if (status?.state === "success") return { result: status.result };
      if (status?.state === "failed") return { error: `${job} failed: ${status.error}` };
      if (status?.state !== "running") {
        throw new TaskflowError(
          "invalid",
          `The check of "${name}" must give a state of "running", "success" or "failed", and gave ${show(status)}.`,
        );
      }
      const left = timeout - age();
      if (left <= 0) {
        await definition.cancel(id);
        return { error: `${job} was cancelled, as it had not ended after its timeout of ${exactDuration(timeout)}.` };
      }
      log(`${job} is running.`);
      const pause = Math.ceil(Math.min(every, left));
      if (canWait()) notYet({ every: pause });
      await unlessAborted(sleep(pause, null, { signal: stop }), stop);
    }
  }

  const start = async (token: string, isRepeat: boolean): Promise<Id> =>
    (isRepeat ? await definition.find?.(token) : undefined) ?? definition.start(input, { token });
  const ending = await runJob({ ...options, name, input, start, follow });
  if ("error" in ending) throw new JobError(ending.error);
  return ending.result;
}

export async function cancelJob<Id>(
  definition: JobDefinition<never, Id, unknown>,
  { started, token }: JobRecord,
): Promise<void> {
  if (!started && !definition.find) {
    const problem = `its start gave no id and "${definition.name}" has no find`;
    return findScope()?.write(`If a job was started with the token ${token}, it was not cancelled: ${problem}.\n`);
  }
  const id = started ? (started.id as Id) : await definition.find?.(token);
  if (started || id !== undefined) await definition.cancel(id as Id);
}

function show(value: unknown): string {
  return typeof value === "string" ? value : inspect(value, { breakLength: Infinity });
}
