/** What happens around a run: deliveries, links to other runs, approvals and missed SLAs. */
import type { MapIndex, RunState } from "@taskflow/sdk/states";
import { parseMapKey } from "../graph/map-key.js";
import type { Reason } from "../graph/types.js";
import type { StoredEvent } from "../runners/types.js";
import type { Store } from "../store.js";
import type { InstanceRow, OutboxRow, RunLinkRow, SlaMissRow } from "../store/rows.js";
import { findRun } from "./runs.js";
import { inScope, ofChosenDag, type Scope } from "./scope.js";
import type { Page } from "./shapes/common.js";
import type { Approval, Delivery, RunLink, SlaMiss } from "./shapes/runs.js";
import { allOf, atOrBelow, cursorKey, isoTime, onePast, type Paging, parsed, toInstanceRef, toPage } from "./sql.js";

const MOST_APPROVALS = 1000;

interface TaskFilter extends Paging {
  taskId?: string | undefined;
  mapIndex?: MapIndex | undefined;
}

/** The events of a run's callbacks, mail and listeners, in commit order. An empty `taskId` gives the run's own. */
export async function listDeliveries(
  store: Store,
  runId: string,
  filter: TaskFilter & { state?: Delivery["state"] | undefined } = {},
): Promise<Page<Delivery>> {
  await findRun(store.db, runId);
  const where = allOf(
    ["run_id = ?", runId],
    ["coalesce(task_id, '') = ?", filter.taskId],
    ["state = ?", filter.state],
    ["seq > ?", cursorKey(filter, "number")[0]],
    atOrBelow(filter.mapIndex, "coalesce(map_key, '')"),
  );
  const sql = `SELECT * FROM outbox WHERE ${where.sql} ORDER BY seq LIMIT ?`;
  const rows = await store.db.all<OutboxRow>(sql, [...where.params, onePast(filter)]);
  return toPage(rows, filter, ["seq"], toDelivery);
}

function toDelivery(row: OutboxRow): Delivery {
  const { eventId, type } = JSON.parse(row.event) as StoredEvent;
  return {
    eventId,
    type,
    receiver: row.receiver,
    taskId: row.task_id,
    mapIndex: parseMapKey(row.map_key ?? ""),
    state: row.state,
    tries: row.tries,
    error: parsed(row.error),
    giveUpAt: row.state === "pending" && row.give_up_at !== null ? isoTime(row.give_up_at) : null,
    createdAt: isoTime(row.created_at),
  };
}

/** The links from and to a run or, with `taskId`, those from that task. */
export async function listLinks(store: Store, runId: string, filter: TaskFilter & Scope = {}): Promise<Page<RunLink>> {
  await findRun(store.db, runId);
  const order = "link.run_id, task_id, map_key, other_run_id";
  const [run, task, map, other] = cursorKey(filter, "string", "string", "string", "string");
  const where = allOf(
    filter.taskId === undefined
      ? ["(link.run_id = ? OR other_run_id = ?)", runId, runId]
      : ["link.run_id = ? AND task_id = ?", runId, filter.taskId],
    [`(${order}) > (?, ?, ?, ?)`, run, task, map, other],
    atOrBelow(filter.mapIndex),
    inScope(filter, "source.dag_id"),
    inScope(filter, "target.dag_id"),
  );
  const rows = await store.db.all<RunLinkRow & { dag_id: string; other_dag_id: string; state: RunState }>(
    `SELECT link.*, source.dag_id, target.dag_id AS other_dag_id, target.state FROM run_links link
     JOIN runs source ON source.run_id = link.run_id JOIN runs target ON target.run_id = other_run_id
     WHERE ${where.sql} ORDER BY ${order} LIMIT ?`,
    [...where.params, onePast(filter)],
  );
  return toPage(rows, filter, ["run_id", "task_id", "map_key", "other_run_id"], (row) => ({
    kind: row.kind,
    from: toInstanceRef(row),
    to: { dagId: row.other_dag_id, runId: row.other_run_id, state: row.state },
  }));
}

/** For each approval task of the unfinished runs, the first `limit` instances that wait for an answer. */
export async function* waitingApprovals(store: Store, limit: number, { dagIds }: Scope = {}): AsyncGenerator<Approval> {
  const hide = await store.secrets.hider();
  const sql = "SELECT DISTINCT build, dag_id FROM runs WHERE ended_at IS NULL";
  for (const { build, dag_id } of await store.db.all<{ build: string; dag_id: string }>(sql)) {
    if (dagIds?.has(dag_id) === false) continue;
    const { tasks } = await store.builds.plan(build, dag_id);
    for (const task of tasks.filter(({ manifest }) => manifest.kind === "approval")) {
      const rows = await store.db.all<InstanceRow & { logical_date: number; params: string }>(
        `SELECT instances.*, logical_date, params FROM runs JOIN instances ON instances.run_id = runs.run_id
         WHERE runs.ended_at IS NULL AND dag_id = ? AND runs.build = ? AND task_id = ? AND instances.state = 'waiting'
         ORDER BY runs.run_id, map_key LIMIT ?`,
        [dag_id, build, task.id, limit],
      );
      for (const row of rows) {
        const reason = parsed<Reason>(row.reason);
        yield {
          ...toInstanceRef({ ...row, dag_id }),
          logicalDate: isoTime(row.logical_date),
          prompt: reason?.type === "approval" ? (hide(reason.prompt, row.params) as string) : "",
          attempt: row.attempt,
          since: isoTime(row.started_at),
          ...("approvers" in task.manifest && { approvers: task.manifest.approvers }),
        };
      }
    }
  }
}

/** The approvals that wait for an answer, up to 1,000. */
export async function listApprovals(store: Store, scope: Scope = {}): Promise<Approval[]> {
  const approvals: Approval[] = [];
  for await (const approval of waitingApprovals(store, MOST_APPROVALS, scope)) {
    if (approvals.push(approval) === MOST_APPROVALS) break;
  }
  return approvals;
}

/** Missed SLAs, latest deadline first. */
export async function listSlaMisses(
  store: Store,
  filter: Paging & Scope & { dagId?: string | undefined; runId?: string | undefined } = {},
): Promise<Page<SlaMiss>> {
  const [deadline, run, task] = cursorKey(filter, "number", "string", "string");
  const where = allOf(
    await ofChosenDag(store.db, filter),
    inScope(filter),
    ["run_id = ?", filter.runId],
    ["(deadline, run_id, task_id) < (?, ?, ?)", deadline, run, task],
  );
  const rows = await store.db.all<SlaMissRow>(
    `SELECT * FROM sla_misses WHERE ${where.sql} ORDER BY deadline DESC, run_id DESC, task_id DESC LIMIT ?`,
    [...where.params, onePast(filter)],
  );
  return toPage(rows, filter, ["deadline", "run_id", "task_id"], (row) => ({
    dagId: row.dag_id,
    runId: row.run_id,
    taskId: row.task_id || null,
    deadline: isoTime(row.deadline),
    state: row.state,
  }));
}
