/** Turns ready ranges into jobs. A job holds one lane, and what one attempt needs of each limit, until its last result. */
import { poolsOf } from "@taskflow/sdk/pools";
import { DEFAULT_POOL } from "@taskflow/sdk/states";
import TinyQueue from "tinyqueue";
import type { Reason } from "../../graph/types.js";
import type { AttemptResult, Job, Notes, Placement } from "../../runners/types.js";
import type { Need } from "../limits/limit.js";
import type { Output } from "../output.js";
import type { Instance } from "../run/instance.js";
import type { Facts } from "../types.js";
import { JobFiller, Timings } from "./batching.js";
import type { HeldKeys } from "./busy-keys.js";
import { Claims } from "./claims.js";
import { type Line, Lines } from "./lines.js";
import { byRank, type ReadyRange } from "./range.js";
import { Starts } from "./starts.js";

/** Gets a lane for the job that will have this id, or says why there is none. */
export type Acquire = (placement: Placement, job: number, isQuick: boolean) => Reason | undefined;

/** The runs, as the dispatcher reports to them. */
export interface AttemptObserver {
  began(instance: Instance): void;
  /** `range` is the one that the instance was taken from. An adopted attempt has none. */
  ended(instance: Instance, result: AttemptResult, range?: ReadyRange): void;
  /** Something of this run has thrown. The observer drops the run's ranges. */
  broke(runId: string, error: unknown): void;
}

interface OpenJob {
  needs: readonly Need[];
  /** By position in the job. */
  instances: Instance[];
  ranges: ReadyRange[];
  left: number;
  /** Whether `needs` still has rates. Such a job has one attempt, which gives them back when it starts. */
  holdsRates: boolean;
  /** For `maxActiveBy`: what it holds, and each attempt's key. */
  keys: { held: HeldKeys; list: string[] } | undefined;
}

const isRate = ({ per }: Need): boolean => per !== undefined;

const UNSTARTED: AttemptResult = { outcome: { type: "unstarted" }, startedAt: 0, endedAt: 0 };

export class Dispatcher {
  readonly lines: Lines;
  readonly claims: Claims;
  readonly #timings = new Timings();
  readonly #jobs = new Map<number, OpenJob>();
  /** The attempts that earlier owners left running, by job. The store holds their claims, and they need no lane. */
  readonly #adopted = new Map<number, Instance>();
  /** The jobs that the commit which is under way records. */
  reserved: Job[] = [];
  /** The runs whose results are being dropped. Until their failure is stored, only journals say what their attempts did. */
  readonly #brokenRuns = new Set<string>();
  /** The jobs whose last results are not yet committed. */
  #ended: { id: number; instances: readonly Instance[] }[] = [];
  #lastJob = 0;
  #lastArrival = 0;

  constructor(
    owner: string,
    private readonly facts: Facts,
    private readonly observer: AttemptObserver,
  ) {
    this.lines = new Lines(facts);
    this.claims = new Claims(owner, new Starts(owner, facts));
  }

  get hasJobs(): boolean {
    return this.#jobs.size > 0;
  }

  /** Whether the store shows attempts as running, of which only journals could tell the next owner. */
  get needsJournals(): boolean {
    return this.hasJobs || this.#brokenRuns.size > 0;
  }

  /** Keeps the run's jobs from being `concluded`, until `releaseJournals`. */
  keepJournals(runId: string): void {
    this.#brokenRuns.add(runId);
  }

  releaseJournals(runId: string): void {
    this.#brokenRuns.delete(runId);
  }

  get hasConcluded(): boolean {
    return this.#ended.some(({ instances }) => !this.#hasBrokenRun(instances));
  }

  /** The ids of the jobs whose lanes may forget them after the next commit. */
  get concluded(): number[] {
    return this.#ended.filter(({ instances }) => !this.#hasBrokenRun(instances)).map(({ id }) => id);
  }

  #hasBrokenRun(instances: readonly Instance[]): boolean {
    return this.#brokenRuns.size > 0 && instances.some(({ record }) => this.#brokenRuns.has(record.id));
  }

  /** A place in line behind all that have been given out. */
  nextArrival(): number {
    return ++this.#lastArrival;
  }

  /** Reserves every attempt that may start, best rank first. Without `acquire`, none may. */
  dispatch(output: Output, acquire: Acquire | undefined): void {
    const { claims } = this;
    claims.forgetWishes();
    // A run that breaks meanwhile empties its ranges, so each line is ranked by the range that led it when it was queued.
    const open: { line: Line; first: ReadyRange }[] = [];
    for (const line of acquire ? this.lines.open() : []) {
      line.busyKeys?.recallFree(claims);
      if (line.first) open.push({ line, first: line.first });
    }
    const candidates = new TinyQueue(open, (a, b) => byRank(a.first, b.first));
    for (let next = candidates.pop(); next; next = candidates.pop()) {
      const { line } = next;
      line.busyKeys?.skip(claims);
      const { first } = line;
      if (!first) continue;
      if (first !== next.first) {
        candidates.push({ line, first });
        continue;
      }
      line.reason = claims.refusal(line.needs, first);
      line.reason ??= acquire!(line.placement, this.#lastJob + 1, this.#timings.isQuick(first));
      if (line.reason) continue;
      const rival = candidates.peek();
      const competes = rival?.line.needs.at(-1)?.resource === line.needs.at(-1)?.resource;
      this.#reserve(line, competes ? rival?.first : undefined);
      if (line.first) candidates.push({ line, first: line.first });
    }
    claims.publish(output);
  }

  /** Fills a job from the line, without overtaking `rival`, the next range that needs the same widest resource. */
  #reserve(line: Line, rival: ReadyRange | undefined): void {
    const { build, queue } = line.placement;
    const job: Job = {
      id: ++this.#lastJob,
      build,
      runs: [],
      attempts: [],
      baseUrl: this.facts.baseUrl,
      needs: line.needs,
    };
    const { needs, busyKeys } = line;
    const keys = busyKeys && { held: new Map(), list: [] };
    const open: OpenJob = { needs, instances: [], ranges: [], left: 0, holdsRates: needs.some(isRate), keys };
    const filler = new JobFiller(job, this.#timings);
    for (let range = line.first; range && filler.admits(range); range = line.first) {
      if (open.left > 0 && (open.holdsRates || (rival && byRank(rival, range) < 0))) break;
      try {
        const { pool = DEFAULT_POOL, poolSlots = 1, pools, timeout } = range.settings;
        const key = busyKeys && range.keyAt(0);
        const instance = range.takeFirst();
        const inputs = range.source.inputs(instance);
        const size = filler.measure(instance, inputs);
        if (pools) instance.begin("running", range.queuedAt, JSON.stringify(poolsOf(range.settings)), null, queue);
        else instance.begin("running", range.queuedAt, pool, poolSlots, queue);
        const { task, mapIndex, row } = instance;
        filler.add(
          instance,
          { taskId: task.id, mapIndex, attempt: row.attempt, inputs, timeout, memory: task.manifest.options.memory },
          size,
        );
        instance.attempt = { job: job.id, index: open.left++, abandonedAt: undefined, decided: undefined };
        open.instances.push(instance);
        open.ranges.push(range);
        if (key !== undefined) {
          open.keys!.list.push(key);
          busyKeys!.take(key, this.claims, open.keys!.held);
        }
        this.observer.began(instance);
      } catch (error) {
        range.drop();
        this.observer.broke(range.record.id, error);
      }
      busyKeys?.skip(this.claims, open.keys!.held);
    }
    if (open.left === 0) return void this.#ended.push({ id: job.id, instances: [] });
    this.claims.take(needs);
    if (keys) job.needs = [...needs, ...[...open.keys!.held.values()].flatMap((each) => each.needs)];
    if (open.holdsRates) job.attempts[0]!.notesCall = true;
    this.#jobs.set(job.id, open);
    this.reserved.push(job);
  }

  /** Takes on the running attempt of an instance, and gives the id of its job. */
  adopt(instance: Instance): number {
    const job = ++this.#lastJob;
    instance.attempt = { job, index: 0, abandonedAt: undefined, decided: undefined };
    this.#adopted.set(job, instance);
    this.observer.began(instance);
    return job;
  }

  noted(job: number, index: number, notes: Notes): void {
    const open = this.#jobs.get(job);
    if (open?.holdsRates && notes.called) this.#started(open);
    const instance = open?.instances[index] ?? this.#adopted.get(job);
    if (instance?.attempt?.job === job) instance.note(notes);
  }

  /** Turns a job's claims on rates into starts. */
  #started(open: OpenJob): void {
    const rates = open.needs.filter(isRate);
    this.claims.giveBack(rates);
    for (const rate of rates) this.claims.starts.add(rate);
    open.needs = open.needs.filter((need) => !isRate(need));
    open.holdsRates = false;
  }

  ended(job: number, index: number, result: AttemptResult): void {
    const adopted = this.#adopted.get(job);
    if (adopted && this.#adopted.delete(job)) return this.observer.ended(adopted, result);
    const open = this.#jobs.get(job)!;
    const instance = open.instances[index]!;
    // A hit in the cache has not called its method, so it gives its claim on a rate back unused.
    const isHit = result.notes?.cache !== undefined && "hit" in result.notes.cache;
    if (open.holdsRates && result.outcome.type !== "unstarted" && !isHit) this.#started(open);
    const key = open.keys?.held.get(open.keys.list[index]!);
    if (key && --key.left === 0) this.claims.giveBack(key.needs);
    if (--open.left === 0) {
      this.claims.giveBack(open.needs);
      this.#jobs.delete(job);
      this.#ended.push({ id: job, instances: open.instances });
    }
    if (result.outcome.type !== "unstarted" && result.startedAt > 0)
      this.#timings.add(instance, result.endedAt - result.startedAt);
    this.observer.ended(instance, result, open.ranges[index]!);
  }

  /** After a commit: gives the jobs that may start. */
  committed(): Job[] {
    this.#ended = this.#ended.filter(({ instances }) => this.#hasBrokenRun(instances));
    return this.reserved.splice(0);
  }

  /** After a failed commit: puts back what it reserved. */
  revoke(): void {
    for (const { id, attempts } of this.reserved.splice(0))
      for (const index of attempts.keys()) this.ended(id, index, UNSTARTED);
  }
}
