/**
 * One job, in its worker. It records its steps in the journal and, with the process to itself, seldom uses the channel.
 * It writes that an attempt starts and only then looks at the clock, so whoever reads the journal after the job's
 * deadline knows of every attempt that has started or ever will, even if one of them is spinning.
 */
import { writeFailure } from "../../../blobs/disk.js";
import type { AttemptRequest, AttemptResult, Notes } from "../../types.js";
import { Attempt } from "../../../worker/attempt.js";
import { errorText } from "../../../worker/errors.js";
import type { Stop } from "../../../worker/outcome.js";
import { sole } from "../../../worker/scope.js";
import { memoryError } from "../memory-watch.js";
import { reportSaturation, stopwatch } from "./pace.js";
import { send, sendLines, sendSoon, writeAll } from "./pipes.js";
import { line, monotonicNow, type JobMessage } from "../protocol.js";
import { excuseSigterm } from "./sigterm.js";
import type { WorkerState } from "./state.js";

/** A task that changes its notes more often than this has them sent on a timer. */
const PROMPT_NOTES = 8;
const NOTES_EVERY_MS = 250;

/** A long job reports after this many attempts, so that the scheduler commits them while the next ones run. */
const REPORT_EVERY = 128;

export class Job {
  /** The attempt that is running or, between attempts, the next. */
  private index = 0;
  private attempt: Attempt | undefined;
  private pace = stopwatch();
  /** The results that the channel has yet to carry. */
  private report = "";
  /** The last result, which goes into the journal with the next step. */
  private unwritten = "";
  /** The `PrintedRecord` of that result, which the channel does not carry. */
  private unwrittenOutput = "";
  private printedBytes = 0;

  constructor(
    private readonly state: WorkerState,
    private readonly message: JobMessage,
    private readonly journal: number,
  ) {}

  async run(): Promise<void> {
    const { job, shared } = this.message;
    await this.runAttempts();
    const closed = line({ type: "closed", job, next: this.index, pace: this.pace(), printedBytes: this.printedBytes });
    this.record(closed + this.unwritten);
    if (shared) reportSaturation();
    else sendLines(closed + this.report);
  }

  stop(index: number, stop: Stop): void {
    const { attempt } = this;
    if (!attempt || index !== this.index) return;
    attempt.stop(stop);
    if (this.message.shared) setTimeout(() => attempt.abandon(undefined), this.state.setup.killGrace);
  }

  private async runAttempts(): Promise<void> {
    for (const request of this.message.attempts) {
      if (!this.announce(request)) return;
      const attempt = this.begin(request);
      const result = excuseSigterm(await attempt.run());
      if (!this.end(this.message.shared ? result : this.measured(result, request))) return;
    }
  }

  /** Records that the next attempt starts. Returns false if it must not. */
  private announce(request: AttemptRequest): boolean {
    const { index } = this;
    const { job, runs, shared, follows, startBy } = this.message;
    if (follows && index === 0 && (this.state.spoiled || monotonicNow() > startBy)) return false;
    // A job that is given back finds another process.
    if (!shared && !this.state.leftovers.admits(this.taskOf(request), request.memory)) {
      this.state.spoil();
      return false;
    }
    const loading = !this.state.program.isLoaded(runs[request.run]!.dagId);
    const failure = this.record(this.unwritten + line({ type: "started", job, index, at: Date.now(), loading }));
    this.unwritten = "";
    const isOptional = index > 0 || follows;
    if (failure && !isOptional) throw failure;
    if (failure || (isOptional && monotonicNow() > startBy)) return false;
    if (index > 0 && index % REPORT_EVERY === 0) {
      sendLines(this.report);
      this.report = "";
    }
    return true;
  }

  private begin(request: AttemptRequest): Attempt {
    const { state, index } = this;
    const { job, runs, baseUrl, shared } = this.message;
    const attempt = (this.attempt = new Attempt(state.around, runs[request.run]!, request, baseUrl));
    attempt.notes.onChange = noteSender(attempt, (notes) => {
      const noted = line({ type: "noted", job, index, notes });
      this.record(noted);
      if (shared) sendLines("");
      else if (request.notesCall || monotonicNow() > this.message.startBy) sendLines(noted);
    });
    attempt.onLoaded = () => {
      this.pace = stopwatch();
      if (!shared) state.leftovers.begin(this.taskOf(request));
      const started = line({ type: "started", job, index, at: Date.now(), loading: false });
      this.record(started);
      sendLines(shared ? "" : started);
      // This repeat arrives only once the method has let the event loop turn, which `Intake` waits for.
      if (shared) sendSoon(started);
    };
    state.begin(attempt);
    if (shared) return attempt;
    sole.scope = attempt;
    state.meter.begin();
    if (state.program.isLoaded(attempt.runInfo.dagId)) state.leftovers.begin(this.taskOf(request));
    return attempt;
  }

  private taskOf({ run, taskId }: AttemptRequest): string {
    return `${this.message.runs[run]!.dagId} ${taskId}`;
  }

  /** Adds the attempt's usage. It fails if it passed its `memory` between two of the supervisor's samples. */
  private measured(result: AttemptResult, { memory = Infinity }: AttemptRequest): AttemptResult {
    this.state.leftovers.end();
    const { peakMemory } = (result.usage = this.state.meter.end());
    if (peakMemory <= memory || result.outcome.type !== "success") return result;
    const error = memoryError(peakMemory, memory);
    this.attempt!.write(errorText(error));
    return { ...result, outcome: { type: "failed", error } };
  }

  /** Returns whether the process is fit for another attempt. */
  private end(result: AttemptResult): boolean {
    const { state } = this;
    const printed = state.output.printedBy(this.attempt!, state.around.mask);
    sole.scope = this.attempt = undefined;
    const spoiled = state.finish() || undefined;
    const closes = state.output.closes || undefined;
    const { job } = this.message;
    const index = this.index++;
    this.unwrittenOutput = printed ? line({ type: "printed", job, index, printed }) : "";
    this.printedBytes += Buffer.byteLength(this.unwrittenOutput);
    this.unwritten = line({ type: "ended", job, index, result, closes, spoiled });
    this.report += this.unwritten;
    return !spoiled;
  }

  /** Returns the error if the journal cannot take it. Results still reach the supervisor, but nothing more may start. */
  private record(lines: string): Error | undefined {
    const journaled = this.unwrittenOutput + lines;
    this.unwrittenOutput = "";
    try {
      writeAll(this.journal, journaled);
      if (this.message.shared) sendSoon(lines);
      return undefined;
    } catch (error) {
      send({ type: "unjournaled" });
      if (this.message.shared) sendLines(lines);
      this.state.spoil();
      return writeFailure("a journal", this.state.setup.journal, error);
    }
  }
}

function noteSender(attempt: Attempt, onNotes: (notes: Notes | undefined) => void): (isUrgent: boolean) => void {
  let changes = 0;
  let timer: NodeJS.Timeout | undefined;
  const sendNotes = (): void => {
    timer = undefined;
    if (!attempt.ended) onNotes(attempt.notes.read());
  };
  return (isUrgent) => {
    if (isUrgent || ++changes <= PROMPT_NOTES) sendNotes();
    else timer ??= setTimeout(sendNotes, NOTES_EVERY_MS);
  };
}
