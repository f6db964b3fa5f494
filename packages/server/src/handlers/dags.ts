import {
  cancelBackfill,
  cancelRerun,
  countDags,
  currentPlan,
  getAwaited,
  getBackfill,
  getCalendar,
  getDag,
  getGraph,
  getGrid,
  getRerun,
  getTask,
  getTrends,
  listBackfills,
  listDags,
  listReruns,
  listTags,
  nextTicks,
  previewRerun,
  retryBackfill,
  setPaused,
  startBackfill,
  startRerun,
} from "@taskflow/runtime/api";
import { parseDate } from "@taskflow/sdk/parse-date";
import type { dagRoutes } from "../api/dag-routes.js";
import type { DagDetail } from "../api/types.js";
import { type Call, type Handlers, withUnbuilt } from "../service.js";

const NEXT_TICKS = 5;

async function pause(dagId: string, paused: boolean, { store, refresh }: Call): Promise<DagDetail> {
  await currentPlan(store, dagId);
  await setPaused(store.db, dagId, paused);
  await refresh();
  return getDag(store, dagId);
}

export const dagHandlers: Handlers<typeof dagRoutes> = {
  listDags: (filter, { store, scope }) => listDags(store, { ...filter, ...scope }),
  countDags: (filter, { store, scope }) => countDags(store, { ...filter, ...scope }),
  listTags: async (_, { store, scope }) => ({ items: await listTags(store, scope) }),
  getDag: ({ dagId }, { store }) => getDag(store, dagId),
  getGraph: ({ dagId, build }, { store }) => getGraph(store, dagId, build),
  getTask: ({ dagId, taskId, build }, { store }) => getTask(store, dagId, taskId, build),
  getGrid: (filter, { store, paced }) => paced(filter.dagId, () => getGrid(store, filter)),
  getCalendar: ({ dagId, year }, { store, paced }) => paced(dagId, () => getCalendar(store, dagId, year)),
  getTrends: ({ dagId, limit }, { store, paced }) => paced(dagId, () => getTrends(store, dagId, limit)),
  async nextTicks({ dagId, after, count = NEXT_TICKS }, { store }) {
    const { dag } = await currentPlan(store, dagId);
    return {
      items: nextTicks(dag, after === undefined ? Date.now() : parseDate(after, dag.timezone)!.getTime(), count),
    };
  },
  getAwaited: ({ dagId, task, logicalDate, ...waiter }, { store }) =>
    getAwaited(store, dagId, task, { ...waiter, logicalDate: logicalDate ? Date.parse(logicalDate) : Date.now() }),
  pauseDag: ({ dagId }, call) => pause(dagId, true, call),
  unpauseDag: ({ dagId }, call) => pause(dagId, false, call),
  async startBackfill({ dagId, ...request }, { store, scheduler, refresh }) {
    const started = await startBackfill(store, scheduler, (await currentPlan(store, dagId)).dag, request);
    await refresh();
    return started;
  },
  listBackfills: (filter, { store, scope }) => listBackfills(store.db, { ...filter, ...scope }),
  getBackfill: ({ backfillId }, { store }) => getBackfill(store.db, backfillId),
  async retryBackfill({ backfillId }, { store, refresh }) {
    const started = await retryBackfill(store, backfillId);
    await refresh();
    return started;
  },
  cancelBackfill: ({ backfillId }, { store, scheduler }) => cancelBackfill(store.db, scheduler, backfillId),
  previewRerun: async ({ dagId, ...request }, call) =>
    withUnbuilt(call, request.original, await previewRerun(call.store, call.scheduler, dagId, request)),
  async startRerun({ dagId, ...request }, call) {
    const rerun = await startRerun(call.store, dagId, request);
    await call.refresh();
    return withUnbuilt(call, request.original, { rerun });
  },
  listReruns: (filter, { store }) => listReruns(store.db, filter),
  getRerun: ({ dagId, rerunId }, { store }) => getRerun(store.db, rerunId, dagId),
  async cancelRerun({ dagId, rerunId }, { store, scheduler }) {
    await getRerun(store.db, rerunId, dagId);
    return cancelRerun(store.db, scheduler, rerunId);
  },
};
