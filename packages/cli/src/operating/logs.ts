import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import {
  findLog,
  findRun,
  followLog,
  instanceName,
  isLive,
  listLogs,
  listRunTasks,
  type LogId,
  parseMapIndex,
  type Store,
} from "@taskflow/runtime/api";
import { TaskflowError } from "@taskflow/sdk/errors";
import { isFinal, type TaskState } from "@taskflow/sdk/states";
import type { JsonOption, MapIndexOption } from "../arguments.js";
import { note, outputClosed, paint, plainText } from "../output.js";
import { isAttended, noteIfUnattended } from "../presence.js";
import { withStore } from "../with-store.js";

const FOLLOW_EVERY_MS = 150;

export interface LogFlags extends JsonOption, MapIndexOption {
  attempt?: number;
  follow?: boolean;
}

export function logs(runId: string, taskId: string | undefined, flags: LogFlags): Promise<void> {
  const mapIndex = parseMapIndex(flags.mapIndex);
  if (taskId === undefined && mapIndex.length > 0)
    throw new TaskflowError("invalid", "--map-index needs a task: taskflow logs RUN TASK --map-index 3.");
  return withStore(async (store) => {
    const wanted = (id: LogId): boolean =>
      mapIndex.every((index, level) => id.mapIndex[level] === index) && (flags.attempt ?? id.attempt) === id.attempt;
    const find = async (): Promise<LogId[]> => (await listLogs(store, runId, taskId)).filter(wanted);
    if (flags.json) return printAsJson(store, await find());

    const printer = new LogPrinter(store, taskId);
    for (let last = !flags.follow; !outputClosed.aborted; last = await hasEnded(store, runId, taskId, printer.shown)) {
      await printer.printNew(await find());
      if (last) break;
      await sleep(FOLLOW_EVERY_MS);
    }
    if (flags.follow) await noteIfUnattended(store, runId);
    if (printer.shown) return;
    // This refuses an item or an attempt that does not exist.
    if (taskId !== undefined && (mapIndex.length > 0 || flags.attempt))
      await findLog(store, runId, taskId, mapIndex, flags.attempt);
    note("Nothing was logged.");
  });
}

/** Prints logs piece by piece, with a heading wherever the text moves on to another. */
class LogPrinter {
  /** The log that was printed from last. */
  shown: LogId | undefined;
  readonly #offsets = new Map<string, number>();
  #heading = "";
  #atLineStart = true;

  constructor(
    private readonly store: Store,
    private readonly taskId: string | undefined,
  ) {}

  async printNew(ids: readonly LogId[]): Promise<void> {
    for (const id of ids) {
      const heading =
        id.taskId === "" ? "the run's callbacks" : `${instanceName(id.taskId, id.mapIndex)}, attempt ${id.attempt}`;
      // The only log of the task that was asked for is printed as it is.
      if (ids.length === 1 && this.taskId !== undefined) this.#heading = heading;
      for await (const { text, end } of followLog(this.store.logs, id, {
        from: this.#offsets.get(heading),
        signal: outputClosed,
      })) {
        if (heading !== this.#heading)
          await write(`${this.#atLineStart ? "" : "\n"}${paint("bold", `==> ${plainText(heading)} <==`)}\n`);
        await write(process.stdout.isTTY ? forTerminal(text) : text);
        this.#offsets.set(heading, end);
        this.#heading = heading;
        this.#atLineStart = text.endsWith("\n");
        this.shown = id;
      }
    }
  }
}

/** Keeps a log's colours, and spells out the sequences that could do more. */
function forTerminal(text: string): string {
  return plainText(text)
    .replaceAll(/\\x1b(\[[\d;]*m)/g, "\u001B$1")
    .replaceAll("\\x0d", "\n");
}

/** Whether nothing more will be written: the task or run is over, or no process is working on it. */
async function hasEnded(
  store: Store,
  runId: string,
  taskId: string | undefined,
  last: LogId | undefined,
): Promise<boolean> {
  if (!(await isAttended(store, await findRun(store.db, runId)))) return true;
  const task = taskId === undefined ? undefined : (await listRunTasks(store, runId)).find(({ id }) => id === taskId);
  return (
    task !== undefined &&
    (Object.keys(task.counts) as TaskState[]).every(isFinal) &&
    !(last && (await isLive(store.db, last)))
  );
}

/** Streams the document, as a log may be longer than a string can be. */
async function printAsJson(store: Store, ids: readonly LogId[]): Promise<void> {
  await write("[");
  for (const [index, id] of ids.entries()) {
    await write(`${index > 0 ? "," : ""}\n  ${JSON.stringify(id).slice(0, -1)},"text":"`);
    for await (const { text } of followLog(store.logs, id, { signal: outputClosed }))
      await write(JSON.stringify(text).slice(1, -1));
    await write('"}');
  }
  await write("\n]\n");
}

async function write(text: string): Promise<void> {
  // Waiting fails when the reader goes away, which `outputClosed` then shows.
  if (!process.stdout.write(text)) await once(process.stdout, "drain", { signal: outputClosed }).catch(() => {});
}
