import {
  findLog,
  findRun,
  followLog,
  isLive,
  listLogs,
  type LogId,
  parseMapIndex,
  readLog,
  runLog,
  searchLog,
  type Store,
} from "@taskflow/runtime/api";
import type { logRoutes } from "../api/log-routes.js";
import type { Input, LogRange } from "../api/types.js";
import type { Handlers } from "../service.js";

const RANGE_BYTES = 256 * 1024;
const NEWLINE = 10;

async function logOf(store: Store, { runId, taskId, map, attempt }: Input<"downloadLog">): Promise<LogId> {
  const mapIndex = parseMapIndex(map);
  // A clear may have removed the instance that wrote a log.
  if (attempt !== undefined && (await store.logs.size({ runId, taskId, mapIndex, attempt })) > 0)
    return { runId, taskId, mapIndex, attempt };
  return findLog(store, runId, taskId, mapIndex, attempt);
}

/** Whole lines, unless one line is longer than the range or the log ends inside it. */
async function readRange(
  store: Store,
  id: LogId,
  { start, end, bytes = RANGE_BYTES }: Input<"getRunLog">,
): Promise<LogRange> {
  // Asked first, so that what is read after a "no" is all there will be.
  const live = await isLive(store.db, id);
  const size = await store.logs.size(id);
  let to = Math.min(size, end ?? size, start === undefined ? size : start + bytes);
  let from = Math.min(to, start ?? Math.max(0, to - bytes));
  if (start === undefined && from > 0) {
    from += Math.max(0, (await store.logs.read(id, from - 1, to - 1)).indexOf(NEWLINE));
  } else if (to === from + bytes && to < size) {
    to = from + ((await store.logs.read(id, from, to)).lastIndexOf(NEWLINE) + 1 || bytes);
  }
  const piece = from < to ? await readLog(store.logs, id, from, to - from) : { text: "", start: to, end: to, size };
  return { attempt: id.attempt, ...piece, live };
}

async function* follow(store: Store, id: LogId, from: number, signal: AbortSignal): AsyncGenerator<LogRange> {
  const ended = async (): Promise<boolean> => !(await isLive(store.db, id));
  for await (const piece of followLog(store.logs, id, { from, ended, signal })) {
    yield { attempt: id.attempt, ...piece, live: true };
  }
  if (signal.aborted) return;
  const size = await store.logs.size(id);
  yield { attempt: id.attempt, text: "", start: size, end: size, size, live: false };
}

async function* wholeText(store: Store, id: LogId, signal: AbortSignal): AsyncGenerator<string> {
  for await (const { text } of followLog(store.logs, id, { signal })) yield text;
}

export const logHandlers: Handlers<typeof logRoutes> = {
  async listLogs({ runId, taskId }, { store }) {
    const items = [];
    for (const id of await listLogs(store, runId, taskId)) items.push({ ...id, size: await store.logs.size(id) });
    return { items };
  },
  getRunLog: async (input, { store }) => readRange(store, runLog((await findRun(store.db, input.runId)).run_id), input),
  getLog: async (input, { store }) => readRange(store, await logOf(store, input), input),
  async searchLog(input, { store }) {
    const id = await logOf(store, input);
    const live = await isLive(store.db, id);
    return { items: await searchLog(store.logs, id, input.text, input.limit ?? 50), live };
  },
  followLog: async (input, { store, signal }) => follow(store, await logOf(store, input), input.start ?? 0, signal),
  downloadLog: async (input, { store, signal }) => wholeText(store, await logOf(store, input), signal),
};
