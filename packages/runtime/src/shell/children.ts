/** The work behind the machine's questions about the runs that `triggerDag` starts. */
import { isTaskflowError } from "@taskflow/sdk/errors";
import type { Questions, TriggerNode } from "../machine/ports.js";
import { keepsBuild } from "../machine/run/target.js";
import {
  childKey,
  readAwaitedChildren,
  readOldChildKey,
  readReplacedChildren,
  releaseChildren,
} from "../store/children.js";
import { runWithKey } from "../store/dag-history.js";
import { readOutdatedTasks } from "../store/readers.js";
import type { RunRow } from "../store/rows.js";
import { hasFailedOrCancelled, readRun } from "../store/run-reads.js";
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

  /**
   * Lets go of the child that the node had for other params. It must not go on beside the new one, nor be taken up if
   * those params come back, since the new one may have overwritten its work by then.
   */
  async function dropReplaced(parent: RunRow, node: TriggerNode, key: string): Promise<void> {
    const span = { ...node, count: 1 };
    const replaced = await readReplacedChildren(db, parent.run_id, span, key);
    if (replaced.length === 0) return;
    const { manifest } = (await builds.plan(parent.build, parent.dag_id)).task(node.taskId);
    if (manifest.kind === "triggerDag" && manifest.wait)
      for (const child of replaced) if (child.ended_at === null && child.stopping === null) await cancel(child.run_id);
    await db.transaction(async (tx) => releaseChildren(tx, parent.run_id, span));
  }

  /** A child that a command has opened again, as `slas_from` tells, may still hold part of what made it fail. */
  async function needsResume({ run_id, state, stopping, slas_from }: RunRow): Promise<boolean> {
    if (state === "failed" || state === "cancelled" || stopping !== null) return true;
    if (state !== "success") {
      if (slas_from === null) return false;
      if (await hasFailedOrCancelled(db, run_id)) return true;
    }
    return (await readOutdatedTasks(db, run_id)).length > 0;
  }

  return {
    triggerChild: (parent, node, params) =>
      inTurn("start", parent.run_id, async () => {
        const oldKey = node.isNew ? undefined : await readOldChildKey(db, parent.run_id, node);
        const key = oldKey ?? childKey(parent.run_id, node, params);
        const known = node.isNew ? undefined : await runWithKey(db, node.dagId, key);
        if (!node.isNew && !known) await dropReplaced(parent, node, key);
        return create(parent, node.dagId, params, key, known);
      }),
    repairChild: (parent, runId) =>
      inTurn("start", parent.run_id, async () => {
        const child = await readRun(db, runId);
        if (!child || !(await needsResume(child))) return;
        const original = keepsBuild(child) || (await builds.current())?.hash !== parent.build;
        await send(runId, { type: "resume", original });
      }),
    cancelChildren: (runId, nodes) =>
      inTurn("cancel", runId, async () => {
        for (const span of nodes) await Promise.all((await readAwaitedChildren(db, runId, span)).map(cancel));
      }),
  };
}
