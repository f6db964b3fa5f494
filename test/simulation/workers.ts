/** Workers that take jobs as real ones do: attempts in turn within a window, each step first in a journal. */
import { inputHandles, parseRowHandle } from "@taskflow/runtime/graph/inputs";
import { mapKey } from "@taskflow/runtime/graph/map-key";
import { sharedDepth } from "@taskflow/runtime/graph/plan";
import { jobsIn, type JournalLine } from "@taskflow/runtime/runners/process/journal";
import { recoveredFrom } from "@taskflow/runtime/runners/recovered";
import type {
  AttemptResult,
  Caller,
  Calls,
  Job,
  JobListener,
  Lane,
  Notes,
  Outcome,
  Runner,
  RunnerContext,
} from "@taskflow/runtime/runners/types";
import type { Database } from "@taskflow/runtime/store/database";
import { encode } from "@taskflow/sdk/codec";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { Attempt, Invariants } from "./invariants.js";
import { KEEPER, type Project } from "./project.js";
import { RemoteJob } from "./remote-job.js";
import { pulledBy } from "./repairs.js";
import { keepsState } from "./states.js";
import { POISON } from "./store.js";
import type { Process, World } from "./world.js";

const START_WINDOW = 20;
const ERROR = { name: "Error", message: "It failed." };

/** What all workers share, and what outlives a scheduler: the journals, the values, and the processes to kill. */
export class Site {
  readonly journals = new Map<string, JournalLine[]>();
  readonly workers = new Set<Worker>();
  readonly remoteJobs = new Map<string, RemoteJob>();
  readonly blobs = new Map<string, string>();
  /** Whether tasks and callbacks may misbehave. */
  isStormy = true;

  constructor(
    readonly world: World,
    readonly db: Database,
    readonly project: Project,
    readonly invariants: Invariants,
  ) {}

  killWorkersOf(owner: string, andRemote = false) {
    for (const worker of this.workers)
      if (worker.owner === owner && (andRemote || !worker.isRemote)) worker.kill({ type: "aborted" });
  }

  cutPower(owner: string) {
    this.killWorkersOf(owner, true);
    this.journals.delete(owner);
    this.invariants.forgetJournals(owner);
  }

  /** The runner and the caller of one scheduler. */
  connect(process: Process, { ownerId: owner, onCapacity }: RunnerContext): { runner: Runner; caller: Caller } {
    const { world } = this;
    const size = world.pick([1, 2, 8]);
    const isRemote = world.chance(0.3);
    const busy = new Set<Worker>();
    let isClosed = false;
    this.journals.set(owner, []);
    // The reaper is not instant.
    process.onDeath.push(() => world.after(world.below(30), () => this.killWorkersOf(owner)));
    const runner: Runner = {
      acquire: () => {
        if (isClosed || busy.size >= size) return { type: "process" };
        const worker: Worker = new Worker(this, process, owner, isRemote, (wasUsed) => {
          if (busy.delete(worker) && !wasUsed) process.after(0, onCapacity);
        });
        busy.add(worker);
        return worker;
      },
      recover: async (dead) => {
        this.killWorkersOf(dead);
        await process.sleep(world.below(5));
        const jobs = jobsIn(this.journals.get(dead) ?? []);
        return recoveredFrom(jobs.map((job) => this.remoteJobs.get(`${dead}-${job.order}`)?.recovered(job) ?? job));
      },
      adopt: ({ job, place }, listener) => {
        world.note(`${owner} adopts ${job}/${place}`);
        this.remoteJobs.get(job)!.follow(process, place, listener);
        return () => {
          if (this.invariants.isRegistered(owner)) this.remoteJobs.get(job)!.abort(place);
        };
      },
      forget: async (dead) => {
        await process.sleep(world.below(5));
        this.journals.delete(dead);
      },
      close: async () => {
        isClosed = true;
        this.killWorkersOf(owner);
        await process.sleep(5);
      },
    };
    const call: Caller["call"] = async (_build, name, request) => {
      await process.sleep(world.below(4));
      const result = await this.#calls[name]!(request as never);
      await process.sleep(world.below(4));
      if (isClosed) throw new TaskflowError("failed", "The scheduler has stopped.");
      return result as never;
    };
    return { runner, caller: { call } };
  }

  readonly #calls: { [Name in keyof Calls]?: (request: Parameters<Calls[Name]>[0]) => unknown } = {
    deliver: (request) => {
      this.invariants.delivered(request.event);
      return this.invariants.receiver.deliver(request, this.isStormy);
    },
    instancePolicy: ({ attempts }) =>
      attempts.map(() => (this.world.chance(0.02) ? { error: ERROR } : { settings: {} })),
    readValue: ({ handle }) => this.read(handle),
    computeValue: () => encode("computed"),
  };

  async read(handle: string) {
    const row = parseRowHandle(handle);
    const sql = "SELECT value FROM instances WHERE run_id = ? AND task_id = ? AND map_key = ?";
    const value = row ? (await this.db.get<{ value: string }>(sql, [row.runId, row.taskId, row.key]))?.value : handle;
    if (value) return this.blobs.get(value) ?? value;
    this.invariants.missedValue(row!.runId);
    throw new TaskflowError("conflict", "It was cleared.");
  }

  outcomeOf({ task, mapIndex }: Attempt): Outcome {
    const { chance } = this.world;
    if (this.isStormy) {
      if (chance(task.id === KEEPER ? 0.5 : 0.05)) return { type: "failed", error: ERROR };
      if (chance(task.id === KEEPER ? 0.4 : 0.03)) return { type: "not_yet", every: 30 };
      if (chance(0.003)) return { type: "success", value: POISON };
      // The scheduler throws when it turns this into JSON.
      if (chance(0.002)) return { type: "failed", error: { ...ERROR, stack: 1n as never } };
    }
    const { state, value } = this.project.behave(task.manifest, mapIndex, []) as { state: string; value?: unknown };
    if (state !== "success")
      return state === "failed" ? { type: "failed", error: ERROR } : { type: "skipped", message: "" };
    const isInline = task.manifest.kind === "branch" || chance(0.9);
    const stored = isInline ? encode(value) : `@blob:${this.blobs.size}`;
    if (!isInline) this.blobs.set(stored, encode(value));
    return { type: "success", value: stored, stops: value === false };
  }
}

function notesOf(attempt: Attempt): Notes {
  const { plan, task, mapIndex } = attempt;
  const source = pulledBy(plan, task);
  return {
    ...(source && { pulled: [{ taskId: source.id, mapIndex: mapIndex.slice(0, sharedDepth(source, task)) }] }),
  };
}

/** One job's process. */
export class Worker implements Lane {
  #job!: Job;
  #listener: JobListener | undefined;
  #remote: RemoteJob | undefined;
  #next = 0;
  #unreported = 0;
  #current: { attempt: Attempt; startedAt: number; cancel(): void } | undefined;
  #isOver = false;

  constructor(
    private readonly site: Site,
    private readonly process: Process,
    readonly owner: string,
    readonly isRemote: boolean,
    private readonly onFree: (wasUsed: boolean) => void,
  ) {}

  prepare(job: Job) {
    this.#job = job;
    if (!this.process.point()) return undefined;
    this.#journal({ type: "job", job: job.id, runs: job.runs, attempts: job.attempts });
    this.site.invariants.reserved(this, this.process, job);
    return this.isRemote
      ? { id: `${this.owner}-${job.id}`, owner: this.owner, queue: "default", job: "{}" }
      : undefined;
  }

  run(job: Job, listener: JobListener) {
    const { world, workers } = this.site;
    if (!this.process.point()) return;
    this.#listener = listener;
    this.#unreported = job.attempts.length;
    // A scheduler that was fenced off while it was suspended finds its processes killed.
    if (!this.site.invariants.isRegistered(this.owner)) return this.#giveBack();
    workers.add(this);
    if (this.isRemote) {
      this.#remote = new RemoteJob(this.site.db, `${this.owner}-${job.id}`, job, (index) => this.#abort(index));
      this.site.remoteJobs.set(this.#remote.id, this.#remote);
    }
    const startBy = world.now + START_WINDOW;
    world.after(world.below(3), () => this.#begin(startBy));
    world.after(START_WINDOW + 1, () => this.#giveBack(Math.max(1, this.#next)));
  }

  abort(index: number) {
    if (this.site.invariants.isRegistered(this.owner)) this.#abort(index);
  }

  #abort(index: number) {
    const { world } = this.site;
    const stop = () => {
      if (this.#current && this.#next === index + 1) this.#end({ type: "aborted" }, -Infinity);
    };
    world.after(START_WINDOW + world.below(30), stop);
  }

  release() {
    this.site.invariants.freed(this);
    this.onFree(false);
  }

  recorded() {
    this.site.invariants.freed(this);
  }

  /** Its running attempt ends so, and leaves nothing in the journal. */
  kill(outcome: Outcome) {
    const current = this.#current;
    this.site.workers.delete(this);
    this.#isOver = true;
    this.#current = undefined;
    if (current) {
      current.cancel();
      this.site.invariants.ended(current.attempt, outcome);
      const { attempt, startedAt } = current;
      const notes = keepsState(attempt) ? notesOf(attempt) : undefined;
      this.#report(this.#next - 1, { outcome, startedAt, endedAt: this.site.world.now, notes });
    }
    this.#giveBack();
  }

  #limit = Infinity;

  #giveBack(from = this.#next) {
    const until = Math.min(this.#limit, this.#job.attempts.length);
    this.#limit = Math.min(this.#limit, from);
    for (let index = from; index < until; index++)
      this.#report(index, { outcome: { type: "unstarted" }, startedAt: 0, endedAt: 0 });
  }

  #begin(startBy: number) {
    const { site } = this;
    const { world } = site;
    const job = this.#job;
    if (this.#isOver) return;
    if (this.#next >= Math.min(this.#limit, job.attempts.length) || (this.#next > 0 && world.now > startBy))
      return this.kill({ type: "aborted" });
    const index = this.#next++;
    const { run, taskId, mapIndex, attempt: number, inputs } = job.attempts[index]!;
    const { runId, dagId } = job.runs[run]!;
    const plan = site.project.plan(job.build, dagId);
    const name = `${runId} ${taskId} ${mapKey(mapIndex)}`;
    const attempt: Attempt = {
      name,
      runId,
      plan,
      task: plan.task(taskId),
      mapIndex,
      number,
      owner: this.owner,
      lane: this,
    };
    this.#journal({ type: "started", job: job.id, index, at: world.now, loading: false });
    site.invariants.began(attempt);
    void site.invariants.cache.began(attempt);
    const notes = keepsState(attempt) ? notesOf(attempt) : undefined;
    if (notes) {
      this.#journal({ type: "noted", job: job.id, index, notes });
      void site.invariants.states.began(attempt, notes.pulled ?? []);
    }
    const tell = (more: Notes) =>
      this.#current?.attempt === attempt && this.#listener!.noted(index, { ...notes, ...more });
    if (job.attempts[index]!.notesCall) this.process.after(world.below(2), () => tell({ called: true }));
    for (const handle of inputHandles(inputs)) site.read(handle).catch(() => {});
    // Now and then a scheduler dies under a long remote attempt, which the next one must adopt.
    const outlives = this.isRemote && site.isStormy && world.chance(0.2);
    if (outlives) world.after(world.below(40), () => this.process.kill());
    const duration = outlives ? 200 + world.below(2500) : world.chance(0.85) ? world.below(3) : 20 + world.below(100);
    const outcome = () => site.invariants.cache.outcomeOf(attempt, () => site.outcomeOf(attempt));
    const cancel = world.after(duration, () => this.#end(outcome(), startBy));
    this.#current = { attempt, startedAt: world.now, cancel };
    if (duration > START_WINDOW) this.process.after(START_WINDOW, () => tell({ label: "slow" }));
  }

  #end(outcome: Outcome, startBy: number) {
    const { attempt, startedAt, cancel } = this.#current!;
    const [index, result] = [
      this.#next - 1,
      { outcome, startedAt, endedAt: this.site.world.now, notes: notesOf(attempt) },
    ];
    cancel();
    this.#current = undefined;
    // A real journal is JSON, so it cannot hold the outcome that makes the scheduler throw.
    const written = outcome.type === "failed" ? { ...result, outcome: { ...outcome, error: ERROR } } : result;
    this.#journal({ type: "ended", job: this.#job.id, index, result: written });
    this.site.invariants.ended(attempt, outcome);
    this.#report(index, result);
    this.#begin(startBy);
  }

  #report(index: number, result: AttemptResult) {
    this.#remote?.ended(index, result);
    this.process.after(this.site.world.below(2), () => {
      if (--this.#unreported === 0) this.onFree(true);
      this.#listener!.ended(index, result);
    });
  }

  #journal(line: JournalLine) {
    this.site.journals.get(this.owner)?.push(line);
  }
}
