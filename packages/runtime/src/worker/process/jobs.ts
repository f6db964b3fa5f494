/**
 * Runs jobs. A job with the process to itself records its steps in the journal, and seldom uses the channel.
 * It writes that an attempt starts and only then looks at the clock, so whoever reads the journal after the job's
 * deadline knows of every attempt that has started or ever will, even if one of them is spinning.
 */
import { openSync } from "node:fs";
import { writeFailure } from "../../blobs/disk.js";
import type { StoredValue } from "../../core/types.js";
import { RelayLog } from "../../executors/relay-log.js";
import type { AttemptRequest, Recovered } from "../../executors/types.js";
import type { Notes } from "../../executors/types.js";
import { Attempt } from "../attempt.js";
import type { Stop } from "../outcome.js";
import { sole } from "../scope.js";
import { stopwatch } from "./pace.js";
import { CHANNEL, send, writeAll } from "./pipes.js";
import { line, monotonicNow, SAME_PARAMS, type JobMessage } from "./protocol.js";
import type { WorkerState } from "./state.js";

/** A task that changes its notes more often than this has them sent on a timer. */
const PROMPT_NOTES = 8;
const NOTES_EVERY_MS = 250;

/** A long job reports after this many attempts, so that the scheduler commits them while the next ones run. */
const REPORT_EVERY = 32;

export class Jobs {
  private readonly running = new Map<number, { index: number; attempt: Attempt; shared: boolean }>();
  private lastParams = SAME_PARAMS;
  private readonly journal: number;
  /** Made for the first relay. Without one, no follower starts. */
  private relayLog: Promise<RelayLog | undefined> | undefined;

  constructor(private readonly state: WorkerState) {
    this.journal = openSync(state.setup.journal, "a");
  }

  stop(job: number, index: number, stop: Stop): void {
    const current = this.running.get(job);
    if (current?.index !== index) return;
    current.attempt.stop(stop);
    if (current.shared) setTimeout(() => current.attempt.abandon(undefined), this.state.setup.killGrace);
  }

  async run({ job, attempts, runs, baseUrl, startBy, shared }: JobMessage): Promise<void> {
    const { state } = this;
    for (const run of runs) this.lastParams = run.params = run.params === SAME_PARAMS ? this.lastParams : run.params;
    const relays = attempts.at(-1)!.follows !== undefined;
    const log = relays
      ? await (this.relayLog ??= RelayLog.create(state.setup.journal).catch(() => undefined))
      : undefined;
    log?.rewind();
    let last: Recovered | undefined;
    let pace = stopwatch();
    let [report, unwritten, next] = ["", "", 0];
    // A shared job has no journal to read, so it gives up its later attempts by itself.
    const giveUp = (): void => {
      startBy = -Infinity;
      send({ type: "closed", job, next: next + 1, pace: "quick" });
    };
    const timer = shared && attempts.length > 1 ? setTimeout(giveUp, Math.max(1, startBy - monotonicNow())) : undefined;

    for (const [index, request] of attempts.entries()) {
      if (request.follows && last?.result.outcome.type !== "success") break;
      const run = runs[request.run]!;
      const loading = !state.program.isLoaded(run.dagId);
      const failure = this.record(shared, unwritten + line({ type: "started", job, index, at: Date.now(), loading }));
      unwritten = "";
      if (failure && index === 0) throw failure;
      if (failure || (index > 0 && monotonicNow() > startBy)) break;
      if (request.follows && !(log && handOver(log, last!, request))) break;
      // A relay's results are synced already, and one commit at its end keeps it to one sync a hop.
      if (!shared && !relays && index > 0 && index % REPORT_EVERY === 0) {
        writeAll(CHANNEL, report);
        report = "";
      }

      const attempt = new Attempt(state.around, run, request, baseUrl);
      attempt.notes.onChange = noteSender(attempt, (notes) => {
        const noted = line({ type: "noted", job, index, notes });
        this.record(shared, noted);
        if (!shared && monotonicNow() > startBy) writeAll(CHANNEL, noted);
      });
      attempt.onLoaded = () => {
        pace = stopwatch();
        const started = line({ type: "started", job, index, at: Date.now(), loading: false });
        this.record(shared, started);
        if (!shared) writeAll(CHANNEL, started);
      };
      this.running.set(job, { index, attempt, shared });
      state.begin(attempt);
      if (!shared) sole.scope = attempt;
      const result = await attempt.run();
      sole.scope = undefined;
      this.running.delete(job);
      const spoiled = state.finish() || undefined;
      unwritten = line({ type: "ended", job, index, result, closes: state.output.closes || undefined, spoiled });
      report += unwritten;
      if (relays) last = { ...attempt.id, result };
      next++;
      if (spoiled) break;
    }

    clearTimeout(timer);
    const closed = line({ type: "closed", job, next, pace: pace() });
    this.record(shared, closed + unwritten);
    if (!shared) writeAll(CHANNEL, closed + report);
  }

  /** Returns the error if the journal cannot take it. Results still reach the supervisor, but nothing more may start. */
  private record(shared: boolean, lines: string): Error | undefined {
    try {
      writeAll(shared ? CHANNEL : this.journal, lines);
      return undefined;
    } catch (error) {
      this.state.spoil();
      return writeFailure("a journal", this.state.setup.journal, error);
    }
  }
}

/** Gives a follower the result of its leader, and syncs that. Returns false if it must be left to the scheduler. */
function handOver(log: RelayLog, leader: Recovered, follower: AttemptRequest): boolean {
  const { value = null } = leader.result.outcome as { value?: StoredValue };
  for (const position of follower.follows!) (follower.inputs as unknown[])[position] = value;
  leader.follower = follower.taskId;
  try {
    log.write(leader);
    return true;
  } catch {
    return false;
  }
}

function noteSender(attempt: Attempt, onNotes: (notes: Notes | undefined) => void): () => void {
  let changes = 0;
  let timer: NodeJS.Timeout | undefined;
  const sendNotes = (): void => {
    timer = undefined;
    if (!attempt.ended) onNotes(attempt.notes.read());
  };
  return () => {
    if (++changes <= PROMPT_NOTES) sendNotes();
    else timer ??= setTimeout(sendNotes, NOTES_EVERY_MS);
  };
}
