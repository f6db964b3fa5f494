import {
  changeRuns,
  type Command,
  currentPlan,
  deleteRun,
  findRun,
  getInstance,
  getResult,
  getRun,
  getRunWithTasks,
  getTimeline,
  getXCom,
  listAnswers,
  listApprovals,
  listDeliveries,
  listInstances,
  listLinks,
  listNotes,
  listRemovedLogs,
  listRuns,
  listRunTasks,
  listSlaMisses,
  listXComs,
  openRun,
  parseMapIndex,
  repeatOf,
  reviveDates,
  saveAnswers,
  setNote,
  toJson,
  toRun,
  triggerRun,
  why,
  withTasks,
} from "@taskflow/runtime/api";
import { once } from "node:events";
import { decode, encode } from "@taskflow/sdk/codec";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { allows } from "@taskflow/sdk/roles";
import { isFinal } from "@taskflow/sdk/states";
import { checkApprover } from "../access/permissions.js";
import type { runRoutes } from "../api/run-routes.js";
import type { Affected, Input, Run } from "../api/types.js";
import { type Call, type Handlers, withUnbuilt } from "../service.js";

const withMapIndex = <Filter extends { map?: string | undefined }>(
  filter: Filter,
): Filter & { mapIndex: number[] } => ({
  ...filter,
  mapIndex: parseMapIndex(filter.map),
});

function inFormat(value: unknown, format: "json" | "encoded" | undefined): { value: unknown } {
  return { value: format === "encoded" ? encode(value) : toJson(value) };
}

/** A program that may change anything gets the exact value. What people read, or a read token does, is masked. */
function showing(format: "json" | "encoded" | undefined, { caller }: Call): { reveal: boolean } {
  return { reveal: format === "encoded" && allows(caller.grants, "admin") };
}

function paramsOf({ params, encodedParams }: Input<"triggerRun">): unknown {
  try {
    if (encodedParams !== undefined && params !== undefined) throw new Error("Send it or params, not both.");
    return encodedParams === undefined ? params : decode(encodedParams);
  } catch (error) {
    const message = messageOf(error);
    throw new TaskflowError("invalid", `encodedParams is wrong. ${message}`, [{ field: "encodedParams", message }]);
  }
}

async function waitForEnd(runId: string, seconds: number, call: Call): Promise<void> {
  const { store, scheduler, events } = call;
  let end!: () => void;
  const over = new Promise<void>((resolve) => (end = resolve));
  const timer = setTimeout(end, seconds * 1000);
  const unsubscribe = scheduler.onCommit(({ runs }) => {
    if (runs.some((run) => run.run_id === runId && run.ended_at !== null)) end();
  });
  const hasEnded = async (): Promise<boolean> => isFinal((await findRun(store.db, runId)).state);
  const listen = async (): Promise<void> => {
    for await (const event of events.listen({ runId }, call.signal)) {
      if (event.type === "ready" ? await hasEnded() : event.type === "run" && isFinal(event.state)) return;
    }
  };
  try {
    if ((await hasEnded()) || call.signal.aborted) return;
    // Listening to events adds work to every commit, and only the run of another process needs it.
    await Promise.race([over, scheduler.owns(runId) ? once(call.signal, "abort") : listen()]);
  } finally {
    clearTimeout(timer);
    unsubscribe();
  }
}

async function send(runId: string, command: Command, call: Call): Promise<Affected> {
  await findRun(call.store.db, runId);
  const result = await call.scheduler.command(runId, command);
  return command.type === "clear" || command.type === "resume" ? withUnbuilt(call, command.original, result) : result;
}

async function changeRun(runId: string, command: Command, call: Call): Promise<Run & Pick<Affected, "unbuilt">> {
  const { unbuilt } = await send(runId, command, call);
  return { ...(await getRun(call.store, runId)), ...(unbuilt && { unbuilt }) };
}

/** A mark decides an approval as an answer does, so both need an approver. `value` is `given` with the form's dates. */
async function asAnswer(
  runId: string,
  taskId: string,
  given: unknown,
  { store, caller }: Call,
): Promise<{ value: unknown; by: string } & Pick<Affected, "bypassedApprovers">> {
  const { manifest } = (await openRun(store, runId)).plan.task(taskId);
  if (manifest.kind !== "approval") return { value: given, by: caller.name };
  const bypassedApprovers = checkApprover(caller, taskId, manifest.approvers);
  const value = reviveDates(given, manifest.form ?? {});
  if (!bypassedApprovers) return { value, by: caller.name };
  return { value, by: `${caller.name} (command line, bypassing the approvers)`, bypassedApprovers };
}

export const runHandlers: Handlers<typeof runRoutes> = {
  async triggerRun(input, { store, scheduler }) {
    const { dagId, idempotencyKey } = input;
    const { dag } = await currentPlan(store, dagId);
    const { parseDate } = await import("@taskflow/sdk/parse-date");
    const logicalDate =
      input.logicalDate === undefined ? undefined : parseDate(input.logicalDate, dag.timezone)!.getTime();
    const asked = { params: paramsOf(input), idempotencyKey, logicalDate };
    const request =
      input.again === undefined ? asked : await repeatOf(store, dagId, input.again, asked, input.mergeParams);
    const { runId, created } = await triggerRun(scheduler, dag, request);
    return { ...(await getRunWithTasks(store, runId)), ...(!created && { repeated: true as const }) };
  },
  listRuns: (filter, { store, scope }) => listRuns(store, { ...filter, ...scope }),
  listDagRuns: (filter, { store, scope }) => listRuns(store, { ...filter, ...scope }),
  async getRun({ runId, tasks = true, wait, format }, call) {
    if (wait) await waitForEnd(runId, wait, call);
    const row = await findRun(call.store.db, runId);
    const run = tasks ? await withTasks(call.store, row) : toRun(row, await call.store.secrets.hider());
    if (format !== "encoded" || row.state !== "success") return run;
    return {
      ...run,
      resultOmitted: undefined,
      result: encode(await getResult(call.store, row, showing(format, call))),
    };
  },
  async getResult({ runId, format }, call) {
    const run = await findRun(call.store.db, runId);
    if (run.ended_at === null)
      throw new TaskflowError("conflict", `Run ${runId} has no result yet: it is ${run.state}.`);
    return inFormat(await getResult(call.store, run, showing(format, call)), format);
  },
  async deleteRun({ runId }, { store, scheduler }) {
    await deleteRun(store, runId).finally(() => scheduler.tellReaders());
    return { ok: true };
  },
  cancelRun: ({ runId }, call) => changeRun(runId, { type: "cancel" }, call),
  resumeRun: ({ runId, latest, original = latest === undefined ? undefined : !latest }, call) =>
    changeRun(runId, { type: "resume", original }, call),
  previewResume: ({ runId, original }, call) => send(runId, { type: "resume", original, preview: true }, call),
  cancelRuns: (batch, { store, scheduler, scope }) =>
    changeRuns(store, scheduler, { ...batch, ...scope, type: "cancel" }),
  resumeRuns: async (batch, call) =>
    withUnbuilt(
      call,
      batch.original,
      await changeRuns(call.store, call.scheduler, { ...batch, ...call.scope, type: "resume" }),
    ),
  listRemovedLogs: async ({ runId }, { store }) => ({ items: await listRemovedLogs(store, runId) }),
  listNotes: async ({ runId }, { store }) => ({ items: await listNotes(store, runId) }),
  setNote: (note, { store, caller }) => setNote(store, { ...note, author: caller.name }).then(() => ({ ok: true })),
  why: ({ runId, taskId, map }, { store, paced, scope }) =>
    paced(runId, () => why(store, runId, taskId, parseMapIndex(map), scope)),
  getTimeline: ({ runId }, { store, paced }) => paced(runId, () => getTimeline(store, runId)),
  listDeliveries: (filter, { store }) => listDeliveries(store, filter.runId, withMapIndex(filter)),
  async resendDeliveries({ runId, eventId }, { scheduler }) {
    return { total: (await scheduler.command(runId, { type: "resend", eventId })).total };
  },
  listLinks: (filter, { store, scope }) => listLinks(store, filter.runId, { ...withMapIndex(filter), ...scope }),
  listRunTasks: async ({ runId }, { store, paced }) => ({
    items: await paced(runId, () => listRunTasks(store, runId)),
  }),
  listInstances: ({ runId, taskId, ...filter }, { store }) => listInstances(store, runId, taskId, filter),
  getInstance: ({ runId, taskId, map }, { store }) => getInstance(store, runId, taskId, parseMapIndex(map)),
  clearTask: ({ runId, mapIndex = [], downstream = false, ...rest }, call) =>
    send(runId, { ...rest, type: "clear", mapIndex, downstream }, call),
  async markTask({ runId, mapIndex = [], ...rest }, call) {
    const { value: result, by, ...bypass } = await asAnswer(runId, rest.taskId, rest.result, call);
    return { ...(await send(runId, { ...rest, type: "mark", mapIndex, result, by }, call)), ...bypass };
  },
  async approveTask({ runId, mapIndex = [], approved = true, ...rest }, call) {
    const { value: values, by, ...bypass } = await asAnswer(runId, rest.taskId, rest.values, call);
    const since = Date.now();
    const changed = await send(runId, { ...rest, type: "approve", mapIndex, approved, values, by }, call);
    const { total, affected } = changed;
    const answered =
      total === affected.length
        ? { places: affected, since: 0 }
        : { places: [{ taskId: rest.taskId, mapIndex }], since };
    await saveAnswers(call.store.db, runId, answered, { author: by, approved });
    return { ...changed, ...bypass };
  },
  listApprovals: async (_, { store, scope }) => ({ items: await listApprovals(store, scope) }),
  listAnswers: async (filter, { store }) => ({ items: await listAnswers(store, filter.runId, withMapIndex(filter)) }),
  listXComs: (filter, { store, scope }) => listXComs(store, { ...withMapIndex(filter), ...scope }),
  async getXCom({ runId, taskId, format, ...which }, call) {
    return inFormat(
      await getXCom(call.store, runId, taskId, { ...withMapIndex(which), ...showing(format, call) }),
      format,
    );
  },
  listSlaMisses: (filter, { store, scope }) => listSlaMisses(store, { ...filter, ...scope }),
};
