import { messageOf, type ErrorInfo } from "@taskflow/sdk/errors";
import {
  line,
  lineWithBulk,
  messageReader,
  type FromWorker,
  type Pace,
  type Services,
  type ToWorker,
} from "./protocol.js";
import { patiently } from "../../store/patience.js";
import { Collector } from "./collector.js";
import { Journal } from "./journal.js";
import type { Exit, Launched } from "./launch.js";
import type { Settings } from "./options.js";
import { groupGone, signalGroup } from "./process-group.js";
import type { Reaper } from "./reaper.js";

/** How long a dead worker's pipes may stay open, held by a child that left its group. */
const DRAIN_MS = 500;
/** A value that takes this long to store was delayed by an outage. Its process may then be paused for a while yet. */
const DELAYED_MS = 1000;
const AFTER_DELAY_MS = 5000;
/** How long leftover code may block another attempt. */
const LONGEST_LEFTOVER_MS = 3000;
/** Names the reason for a kill that is not the running attempt's fault. */
export const INTERRUPTED = "Interrupted";
const LEFTOVER_FAULT: ErrorInfo = {
  name: INTERRUPTED,
  message: "Code that an earlier attempt left running blocked the process or took it down.",
};

/** Whoever has the use of a worker process. */
export interface Tenant {
  onMessage(message: FromWorker): void;
  /** The process and its group are gone, and all that they sent has been handed on. */
  onDeath(error: ErrorInfo): void;
}

/** What the worker processes of one runner share. */
export interface Shared {
  settings: Settings;
  services: Services;
  reaper: Reaper;
  /** The secrets that workers have read from the store. */
  secrets: Set<string>;
  journalFolder: string;
  /** The journals that lack a step. */
  incomplete: Set<Journal>;
}

/** The supervisor's side of one worker process, which serves one build. */
export class WorkerProcess {
  tenant: Tenant | undefined;
  /** Whether it must be given no more work. */
  spoiled = false;
  /** Whether it has ever finished an attempt or a call. */
  proven = false;
  /** How its last job used it. */
  pace: Pace = "quick";
  /** Whether its shared jobs have lately kept its core busy. */
  isSaturated = false;
  /** The params of the last run that it was sent, which `SAME_PARAMS` stands for. */
  lastParams: string | undefined;
  journal!: Journal;
  readonly collector: Collector;
  /** Resolves once it takes work, or with the reason why it never will. */
  readonly ready: Promise<ErrorInfo | undefined>;
  /** Resolves after the tenant has heard of its death. */
  readonly gone: Promise<void>;
  private lastWords: ErrorInfo | undefined;
  private exited = false;
  /** How many of its values are on their way to the store, and when the last one that was delayed arrived. */
  private readonly storing = { values: 0, delayedUntil: -Infinity };
  /** Set while leftover code runs beside an attempt, which is then not to blame for the process's death. */
  private leftover: NodeJS.Timeout | undefined;
  private onReady!: (failure: ErrorInfo | undefined) => void;

  constructor(
    /** The build's hash, followed by a space and the `onlyFor` of its `Placement`, if any. */
    readonly build: string,
    private readonly launched: Launched,
    serial: number,
    private readonly shared: Shared,
  ) {
    const { child, channel, output } = launched;
    const { logs, logLimit } = shared.settings;
    for (const handle of [child, channel, output]) handle.ref();
    this.collector = new Collector(output, logs, logLimit);
    this.ready = new Promise((resolve) => (this.onReady = resolve));
    const read = messageReader<FromWorker>((message) => this.receive(message));
    channel.on("data", (chunk: Buffer) => {
      this.journal.grew(chunk.length);
      try {
        read(chunk);
      } catch (error) {
        if (!(error instanceof SyntaxError)) throw error;
        this.kill({ name: "ProcessError", message: "The task wrote to file descriptor 3, which Taskflow uses." });
      }
    });
    this.gone = launched.exited.then((exit) => this.bury(exit));
    this.setUp(serial).catch((error: unknown) => this.kill({ name: "Error", message: messageOf(error) }));
  }

  /** Whether a value of its waits for the store, or has only just got through after a delay. */
  get waitsForStore(): boolean {
    return this.storing.values > 0 || Date.now() - this.storing.delayedUntil < AFTER_DELAY_MS;
  }

  get pid(): number | undefined {
    return this.launched.child.pid;
  }

  send(message: ToWorker | string): void {
    this.launched.channel.write(typeof message === "string" ? message : line(message));
  }

  /** Makes one write of all that is sent in this turn of the event loop. */
  gatherWrites(): void {
    const { channel } = this.launched;
    if (channel.writableCorked > 0) return;
    channel.cork();
    process.nextTick(() => channel.uncork());
  }

  tellSecrets(secrets: string[]): void {
    if (this.journal && secrets.length > 0) this.send({ type: "secrets", secrets });
  }

  /** Kills the whole group. `reason` is what the tenant will hear. */
  kill(reason?: ErrorInfo): void {
    this.spoiled = true;
    this.lastWords ??= reason;
    const { pid } = this.launched.child;
    if (pid !== undefined && !this.exited) signalGroup(pid, "SIGKILL");
  }

  private async setUp(serial: number): Promise<void> {
    const { builds, blobs, callTimeout, killGrace, inspection, isTrial, project } = this.shared.settings;
    const folder = await patiently(() => builds.folder(this.build.split(" ")[0]!));
    if (inspection) await (await import("../../builds/debug-maps.js")).pointMapsAt(project.root, folder);
    const { pid } = this.launched.child;
    if (pid === undefined || this.exited) return;
    this.journal = new Journal(this.shared.journalFolder, serial, pid);
    const oddNames = Object.keys(process.env).filter((name) => !/^[a-z_]\w*$/i.test(name));
    const env = Object.fromEntries(oddNames.map((name) => [name, process.env[name]]));
    const places = { folder, journal: this.journal.file, blobFolder: blobs.folder };
    this.send({
      type: "setup",
      ...places,
      tag: this.collector.tag,
      env,
      inspectPort: inspection?.port,
      isTrial,
      callTimeout,
      killGrace,
    });
    this.tellSecrets([...this.shared.secrets]);
    // The first call starts the reaper, which thus overlaps with the set-up. No user code runs before `ready`.
    this.shared.reaper.watch(pid);
  }

  private receive(message: FromWorker): void {
    if (message.type === "closed") this.journal.grew(message.printedBytes);
    if (message.type === "ready") this.onReady(undefined);
    else if (message.type === "debuggable") this.shared.settings.inspection?.onWaiting(message.url);
    else if (message.type === "ask") void this.answer(message);
    else if (message.type === "leftover") this.noteLeftover(message.isRunning);
    else if (message.type === "saturated") this.isSaturated = message.isSaturated;
    else if (message.type === "unjournaled") this.shared.incomplete.add(this.journal);
    else if (message.type === "dying") this.lastWords ??= message.error;
    else if (message.type !== "spoiled") this.tenant?.onMessage(message);
    else if (this.tenant) this.spoiled = true;
    else this.kill();
  }

  private noteLeftover(isRunning: boolean): void {
    clearTimeout(this.leftover);
    // The pipe is read first, in case it is this process that was held up.
    const check = (): unknown => setImmediate(() => this.leftover === timer && this.kill());
    const timer = isRunning ? setTimeout(check, LONGEST_LEFTOVER_MS).unref() : undefined;
    this.leftover = timer;
  }

  private async answer({ id, service, args, bulk }: Extract<FromWorker, { type: "ask" }>): Promise<void> {
    const storingSince = service === "writeBlob" ? Date.now() : undefined;
    if (storingSince) this.storing.values++;
    try {
      const value: unknown = await Reflect.apply(
        this.shared.services[service],
        undefined,
        bulk === undefined ? args : [...args, bulk],
      );
      this.send(
        service === "readBlob" ? lineWithBulk({ type: "answer", id }, value as string) : { type: "answer", id, value },
      );
    } catch (error) {
      this.send({ type: "answer", id, error: messageOf(error) });
    }
    if (!storingSince) return;
    this.storing.values--;
    if (Date.now() - storingSince > DELAYED_MS) this.storing.delayedUntil = Date.now();
  }

  private async bury(exit: Exit): Promise<void> {
    const { child, channel, output } = this.launched;
    this.kill();
    this.exited = true;
    if (child.pid !== undefined) {
      await groupGone(child.pid);
      this.shared.reaper.forget(child.pid);
    }
    const timer = setTimeout(() => setImmediate(() => [channel, output].forEach((pipe) => pipe.destroy())), DRAIN_MS);
    if (!channel.closed) await new Promise((resolve) => channel.once("close", resolve));
    await this.collector.flushed(Infinity);
    clearTimeout(timer);

    const error = this.lastWords ?? (this.leftover ? LEFTOVER_FAULT : describeExit(exit, this.collector));
    this.onReady({ ...error, message: `${error.message}\n${this.tenant ? "" : this.collector.takeStray()}`.trim() });
    this.tenant?.onDeath(error);
    this.journal?.retire();
  }
}

export function startFailure(cause: unknown): ErrorInfo {
  return { name: "ProcessError", message: `A task process could not start: ${messageOf(cause)}` };
}

function describeExit(exit: Exit, collector: Collector): ErrorInfo {
  if ("error" in exit) return startFailure(exit.error);
  if (collector.endsNear("heap out of memory")) {
    const message = "The process ran out of memory. To allow more, set NODE_OPTIONS=--max-old-space-size=<MiB>.";
    return { name: "OutOfMemory", message };
  }
  if (!exit.signal) return { name: "ProcessExit", message: `The process exited with code ${exit.code}.` };
  const hint = exit.signal === "SIGKILL" ? ", by someone or because the system ran out of memory" : "";
  return { name: "ProcessKilled", message: `The process was killed with ${exit.signal}${hint}.` };
}
