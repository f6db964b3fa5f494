import { errorInfo, type ErrorInfo } from "@taskflow/sdk/errors";
import { problemOf } from "../limits/index.js";
import { ask } from "../routines.js";
import type { Gate, GateVerdict } from "./gate.js";

/** How many attempts one call of the policy judges. */
const BATCH = 500;

const fail = (error: ErrorInfo): GateVerdict => ({ ending: { state: "failed", error } });

/** Lets the config's `policies.taskInstance` change each attempt's settings, or refuse it. */
export const instancePolicy: Gate = {
  applies: ({ task, record }) => record.config.instancePolicy === true && "code" in task.manifest,

  *check(range) {
    const { task, record } = range;
    const attempts = Array.from({ length: Math.min(range.count, BATCH) }, (_, offset) => range.attemptAt(offset));
    let answers;
    try {
      answers = yield* ask("instancePolicy", record.row.build, { run: record.info, attempts });
    } catch (error) {
      return attempts.map(() => fail(errorInfo(error)));
    }
    return answers.map((answer) => {
      if ("error" in answer) return fail(answer.error);
      const settings = { ...range.settings, ...answer.settings };
      const problem = problemOf(task, settings, record.facts);
      return problem ? fail(errorInfo(problem)) : { settings };
    });
  },
};
