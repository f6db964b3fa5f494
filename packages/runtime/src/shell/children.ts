/** The work behind the machine's questions about the runs that `triggerDag` starts. */
import { isTaskflowError } from "@taskflow/sdk/errors";
import type { Questions } from "../machine/ports.js";
import { childKey, readAwaitedChildren, readOldChildKey } from "../store/children.js";
import { runWithKey } from "../store/dag-history.js";
import { readOutdatedTasks } from "../store/readers.js";
import { readRun } from "../store/run-reads.js";
import type { Router } from "./routing.js";
import type { Triggers } from "./triggers.js";
import type { Answers, SchedulerStore } from "./types.js";

export type ChildAnswers = Answers<Pick<Questions, "triggerChild" | "repairChild" | "cancelChildren">>;

export interface ChildParts {
  create: Triggers["createChild"];
  send: Router["send"];
  warn(message: string): void;
}

export function childAnswers({ db, builds }: SchedulerStore, { create, send, warn }: ChildParts): ChildAnswers {
  const underWay = new Map<string, Set<Promise<unknown>>>();

  /** Within one parent, a cancel waits for the earlier starts and a start for the earlier cancels. */
  async function inTurn<T>(kind: "start" | "cancel", parentId: string, work: () => Promise<T>): Promise<T> {
    const [own, others] = [`${kind} ${parentId}`, underWay.get(`${kind === "start" ? "cancel" : "start"} ${parentId}`)];
    const done = others ? Promise.allSettled(others).then(work) : work();
    const alike = (underWay.get(own) ?? new Set()).add(done);
    underWay.set(own, alike);
    try {
      return await done;
    } finally {
      if (alike.delete(done) && alike.size === 0) underWay.delete(own);
    }
  }

  async function cancel(runId: string): Promise<void> {
    try {
      await send(runId, { type: "cancel" });
    } catch (error) {
      if (!isTaskflowError(error)) throw error;
      if ((await readRun(db, runId))?.ended_at === null) warn(`The run ${runId} was not cancelled: ${error.message}`);
    }
  }

  return {
    triggerChild: (parent, node, params) =>
      inTurn("start", parent.run_id, async () => {
        const oldKey = node.isNew ? undefined : await readOldChildKey(db, parent.run_id, node);
        const key = oldKey ?? childKey(parent.run_id, node, params);
        return create(parent, node.dagId, params, key, node.isNew ? undefined : await runWithKey(db, node.dagId, key));
      }),
    repairChild: (parent, runId) =>
      inTurn("start", parent.run_id, async () => {
        const child = await readRun(db, runId);
        if (!child || (child.ended_at === null && child.stopping === null)) return;
        if (child.state === "success" && (await readOutdatedTasks(db, runId)).length === 0) return;
        await send(runId, { type: "resume", original: (await builds.current())?.hash !== parent.build });
      }),
    cancelChildren: (runId, nodes) =>
      inTurn("cancel", runId, async () => {
        for (const span of nodes) await Promise.all((await readAwaitedChildren(db, runId, span)).map(cancel));
      }),
  };
}
