import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { findRun, instanceName, type LogId, type LogRange, parseMapIndex } from "@taskflow/runtime/api";
import { TaskflowError } from "@taskflow/sdk/errors";
import { isFinal, type TaskState } from "@taskflow/sdk/states";
import { type Api, withApi } from "../api.js";
import type { JsonOption, MapIndexOption } from "../arguments.js";
import { throughOutage } from "../outage.js";
import { note, outputClosed, paint, plainText } from "../output.js";
import { isAttended, noteIfUnattended } from "../presence.js";
import { throughRestart } from "../remote/restart.js";

const FOLLOW_EVERY_MS = 150;
const LOGS_AHEAD = 16;
const PIECE_BYTES = 1024 * 1024;

type Log = LogId & { size: number };

export interface LogFlags extends JsonOption, MapIndexOption {
  attempt?: number;
  follow?: boolean;
}

export function logs(runId: string, taskId: string | undefined, flags: LogFlags): Promise<void> {
  const mapIndex = parseMapIndex(flags.mapIndex);
  if (taskId === undefined && mapIndex.length > 0)
    throw new TaskflowError("invalid", "--map-index needs a task: taskflow logs RUN TASK --map-index 3.");
  return withApi(flags, async (api) => {
    const wanted = (id: LogId): boolean =>
      mapIndex.every((index, level) => id.mapIndex[level] === index) && (flags.attempt ?? id.attempt) === id.attempt;
    const find = async (): Promise<Log[]> => (await api.call("listLogs", { runId, taskId })).items.filter(wanted);
    if (flags.json) return printAsJson(api, await find());

    const printer = new LogPrinter(api, taskId);
    await printer.printNew(await find());
    const printMore = async (): Promise<boolean> => {
      const isLast = await hasEnded(api, runId, taskId, printer.shown);
      await printer.printNew(await find());
      return isLast;
    };
    for (let done = !flags.follow; !done && !outputClosed.aborted;) {
      await sleep(FOLLOW_EVERY_MS);
      done = await (api.store ? throughOutage(api.store, printMore) : throughRestart(printMore));
    }
    if (flags.follow) await noteIfUnattended(api, runId);
    if (printer.shown) return;
    // This refuses an item or an attempt that does not exist.
    if (taskId !== undefined && (mapIndex.length > 0 || flags.attempt))
      await api.call("getLog", { runId, taskId, map: flags.mapIndex, attempt: flags.attempt, bytes: 1 });
    note("Nothing was logged.");
  });
}

function readRange(
  { call }: Api,
  { runId, taskId, mapIndex, attempt }: LogId,
  range: { start?: number; bytes: number },
): Promise<LogRange> {
  if (taskId === "") return call("getRunLog", { runId, ...range });
  return call("getLog", { runId, taskId, map: mapIndex.join("."), attempt, ...range });
}

/** A log's text from the offset `start` to its end. */
async function* piecesOf(api: Api, log: Log, start = 0): AsyncGenerator<LogRange> {
  while (start < log.size && !outputClosed.aborted) {
    const piece = await readRange(api, log, { start, bytes: PIECE_BYTES });
    // The log ends inside a character.
    if (piece.text === "") return;
    yield piece;
    start = piece.end;
  }
}

/** Each log with its pieces. The first pieces of the next few are read meanwhile, as a store may be far away. */
function* readingAhead(
  logs: readonly Log[],
  read: (log: Log) => AsyncGenerator<LogRange>,
): Generator<[Log, AsyncGenerator<LogRange>]> {
  const begin = (log: Log): [Log, AsyncGenerator<LogRange>] => {
    const pieces = read(log);
    const first = pieces.next();
    // Its failure is thrown when its turn comes.
    first.catch(() => {});
    async function* all(): AsyncGenerator<LogRange> {
      const { done, value } = await first;
      if (!done) yield value;
      yield* pieces;
    }
    return [log, all()];
  };
  const begun: [Log, AsyncGenerator<LogRange>][] = [];
  for (const log of logs) if (begun.push(begin(log)) > LOGS_AHEAD) yield begun.shift()!;
  yield* begun;
}

function headingOf({ taskId, mapIndex, attempt }: LogId): string {
  return taskId === "" ? "the run's callbacks" : `${instanceName(taskId, mapIndex)}, attempt ${attempt}`;
}

/** Prints logs piece by piece, with a heading wherever the text moves on to another. */
class LogPrinter {
  /** The log that was printed from last. */
  shown: LogId | undefined;
  readonly #offsets = new Map<string, number>();
  #heading = "";
  #atLineStart = true;

  constructor(
    private readonly api: Api,
    private readonly taskId: string | undefined,
  ) {}

  async printNew(ids: readonly Log[]): Promise<void> {
    for (const [id, pieces] of readingAhead(ids, (log) => piecesOf(this.api, log, this.#offsets.get(headingOf(log))))) {
      const heading = headingOf(id);
      // The only log of the task that was asked for is printed as it is.
      if (ids.length === 1 && this.taskId !== undefined) this.#heading = heading;
      for await (const { text, end } of pieces) {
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
  api: Api,
  runId: string,
  taskId: string | undefined,
  last: LogId | undefined,
): Promise<boolean> {
  const { store } = api;
  const isWorkedOn = store
    ? isAttended(store, await findRun(store.db, runId))
    : api.call("getRunLog", { runId, bytes: 1 }).then(({ live }) => live);
  if (!(await isWorkedOn)) return true;
  const task =
    taskId === undefined
      ? undefined
      : (await api.call("listRunTasks", { runId })).items.find(({ id }) => id === taskId);
  return (
    task !== undefined &&
    (Object.keys(task.counts) as TaskState[]).every(isFinal) &&
    !(last && (await readRange(api, last, { bytes: 1 })).live)
  );
}

/** Streams the document, as a log may be longer than a string can be. */
async function printAsJson(api: Api, logs: readonly Log[]): Promise<void> {
  await write("[");
  for (const [log, pieces] of readingAhead(logs, (each) => piecesOf(api, each))) {
    const { size: _size, ...id } = log;
    await write(`${log === logs[0] ? "" : ","}\n  ${JSON.stringify(id).slice(0, -1)},"text":"`);
    for await (const { text } of pieces) await write(JSON.stringify(text).slice(1, -1));
    await write('"}');
  }
  await write("\n]\n");
}

async function write(text: string): Promise<void> {
  // Waiting fails when the reader goes away, which `outputClosed` then shows.
  if (!process.stdout.write(text)) await once(process.stdout, "drain", { signal: outputClosed }).catch(() => {});
}
