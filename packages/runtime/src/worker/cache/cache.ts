/** One attempt's use of `cache`: it takes an earlier result, or records what the method reads and saves an entry. */
import { createHmac } from "node:crypto";
import { formatDuration } from "@taskflow/sdk/duration";
import { messageOf } from "@taskflow/sdk/errors";
import type { Fingerprint } from "@taskflow/sdk/manifest";
import type { TaskContext } from "@taskflow/sdk/scope";
import { RESULT_KEY } from "@taskflow/sdk/states";
import { BACKEND_PREFIX, isHandle } from "../../blobs/handles.js";
import type { DagPlan, TaskPlan } from "../../graph/plan.js";
import type { StoredValue } from "../../graph/types.js";
import type { Outcome } from "../../runners/types.js";
import type { CachedResult, CacheKey, CacheSearch } from "../../store/cache.js";
import type { Attempt } from "../attempt.js";
import { createContext } from "../context.js";
import type { Surroundings } from "../surroundings.js";
import { loadEncoded, loadValue, storeEncoded, storeValue } from "../values.js";
import { describeInstalled } from "./installed.js";
import { addRead, describeRead, digestOf, presentDigest, type Reads, UNSTEADY, type View } from "./reads.js";
import type { ReadWatch } from "./watch.js";
import { watchContext } from "./watched-context.js";

/** docs/limits.md states this. */
const MOST_READS = 2000;
const MOST_NAMED = 3;
const STATE = JSON.stringify(["state"]);

const LACKS: Record<keyof CacheKey, string> = {
  task: "it has no earlier result",
  code: "its code, or a file or a package that it uses, has changed",
  args: "no earlier result has these arguments",
};

/** Each read as JSON, with a keyed hash of its value. */
type Tags = [name: string, tag: string][];

const secrets = new WeakMap<Surroundings, string>();
/** What the source of each task's last hit had read. */
const lastHits = new WeakMap<TaskPlan, string[]>();
const codeDigests = new WeakMap<TaskPlan, string>();

export class AttemptCache {
  private readonly view: View;
  private readonly watch: ReadWatch;
  private readonly reads: Reads = new Map();
  /** What the task has read of its runs in this process, if its code could have kept that. */
  private readonly readsOfTask: Reads | undefined;
  private readonly pushedKeys = new Set<string>();
  private readonly startedAt: number;
  private secret = "";
  private miss = "";
  private key: CacheKey | undefined;
  /** Why the result cannot be kept. */
  private obstacle: string | undefined;

  constructor(
    private readonly attempt: Attempt,
    private readonly plan: DagPlan,
    private readonly task: TaskPlan,
    fingerprint: Fingerprint,
  ) {
    const watch = (this.watch = attempt.around.readWatch!);
    const environments = [watch.firstEnvironment, watch.environment()];
    this.view = { attempt, context: createContext(attempt, plan, task), fingerprint, environments };
    this.startedAt = attempt.now();
    if (fingerprint.keeps === "anything") this.readsOfTask = watch.readsOfTask(fingerprint.code);
  }

  /** Gives the outcome of a hit. After a miss, what the attempt reads is recorded. */
  async take(args: unknown[]): Promise<Outcome | undefined> {
    const { attempt, watch } = this;
    watch.recordings.set(attempt, null);
    const found = await this.search(args)
      .then<CachedResult | string>((result) => (typeof result === "string" ? result : this.copy(result)))
      .catch((error: unknown) => `it could not be read (${attempt.mask(messageOf(error))})`);
    if (typeof found !== "string") return this.replay(found);
    attempt.notes.cache({ miss: (this.miss = attempt.mask(found)) });
    watch.recordings.set(attempt, this.reads);
    // A thread gets a copy of the environment without reading `process.env`.
    if (this.view.fingerprint.threads) Object.entries(process.env);
    if (this.view.fingerprint.usesRoot) watch.note(attempt, ["fact", "process.cwd"]);
    return undefined;
  }

  /** A context whose reads are recorded. */
  context(): TaskContext {
    return watchContext(createContext(this.attempt, this.plan, this.task), {
      read: (read, digest) => {
        for (const reads of [this.reads, this.readsOfTask]) if (reads) addRead(reads, JSON.stringify(read), digest);
      },
      state: () => this.noteState(),
      pushedKeys: this.pushedKeys,
    });
  }

  /** Call it before the attempt changes its state or the records of its outside jobs. */
  noteState(): void {
    if (this.reads.has(STATE)) return;
    this.reads.set(STATE, UNSTEADY);
    const note = (digest: string): void => {
      this.reads.set(STATE, digest);
      if (digest !== digestOf([])) this.refuse("it went on from the state of an earlier attempt or check");
    };
    void this.attempt.track(presentDigest(this.view, STATE).then(note));
  }

  /** Keeps the result out of the cache. `because` completes "The result is not kept, because". */
  refuse(because: string): void {
    this.obstacle ??= because;
  }

  /** Saves the entry of a success, and gives that outcome back. */
  async keep(outcome: Outcome): Promise<Outcome> {
    const { attempt, key } = this;
    if (!key) return outcome;
    this.watch.recordings.set(attempt, null);
    const reads = await this.allReads();
    const names = [...reads.keys()].sort();
    const unsteady = names.find((name) => reads.get(name) === UNSTEADY);
    if (unsteady) this.refuse(`${describeRead(unsteady)} gave no single value to compare`);
    if (names.length > MOST_READS) this.refuse(`it read more than ${MOST_READS} things`);
    if (attempt.mask(names.join()) !== names.join()) this.refuse("the name of something that it read holds a secret");
    if (this.obstacle) attempt.notes.cache({ miss: this.miss, notKept: attempt.mask(this.obstacle) });
    else {
      const tags = names.map((name): Tags[number] => [name, this.tag(name, reads.get(name)!)]);
      const entry = { digest: this.hash(tags), reads: JSON.stringify(tags), startedAt: this.startedAt };
      await attempt.around.host.saveCache(attempt.id, key, { ...entry, pushes: this.pushedKeys.size });
    }
    return outcome;
  }

  /** Keyed, so that nobody who reads the store can test a guess of a secret. */
  private hash(value: unknown): string {
    return createHmac("sha256", this.secret).update(JSON.stringify(value)).digest("base64url").slice(0, 22);
  }

  private tag(name: string, digest: string): string {
    return this.hash([this.key!.args, name, digest]);
  }

  /** The result to take, or why there is none. */
  private async search(args: unknown[]): Promise<CachedResult | string> {
    const { attempt, plan, task } = this;
    const { around } = attempt;
    const argsDigest = digestOf(args);
    if (argsDigest === UNSTEADY) return "its arguments cannot be encoded, and so cannot be compared";
    if (!secrets.has(around))
      secrets.set(around, around.cacheSecret ?? `cache ${(await around.host.paramsKey()).split(" ")[0]}`);
    this.secret = secrets.get(around)!;
    const ids = [plan.dag.id, task.id];
    const key = { task: this.hash(ids), code: this.hash(this.codeDigest()), args: this.hash([ids, argsDigest]) };
    this.key = key;
    // The items of a map mostly read the same things, so most hits need only this one question to the store.
    const likely = lastHits.get(task);
    const guessed = likely && (await around.host.readCache(attempt.id, key, this.hash(await this.presentTags(likely))));
    if (guessed && guessed !== "replaced" && this.isFresh(guessed)) return guessed;
    lastHits.delete(task);
    return this.compare(key, await around.host.searchCache(attempt.id, key));
  }

  /** Reads again what each of the entries read, and looks for one that got the same values. */
  private async compare(key: CacheKey, { isBypassed, reads, lacks }: CacheSearch): Promise<CachedResult | string> {
    const { around, id } = this.attempt;
    let miss = lacks && LACKS[lacks];
    const tried = new Set<string>();
    for (const earlier of reads.map((text) => JSON.parse(text) as Tags)) {
      const names = earlier.map(([name]) => name);
      if (tried.size === tried.add(names.join()).size) continue;
      const tags = await this.presentTags(names);
      // The entry goes now, so that it is not taken again even if this attempt fails.
      if (isBypassed) await around.host.dropCache(key, this.hash(tags));
      const found = await around.host.readCache(id, key, this.hash(tags));
      if (found === "replaced") miss ??= "the earlier result was cleared, marked or is not recorded";
      else if (!found) miss ??= describeChanges(names.filter((_, at) => tags[at]![1] !== earlier[at]![1]));
      else if (!this.isFresh(found)) miss ??= `the earlier result is older than ${formatDuration(this.lifetime)}`;
      else {
        lastHits.set(this.task, names);
        return found;
      }
    }
    return isBypassed ? "a clear, a rerun or a retry bypasses it" : (miss ?? LACKS.task);
  }

  private async presentTags(names: readonly string[]): Promise<Tags> {
    const tags: Tags = [];
    for (const name of names) tags.push([name, this.tag(name, await presentDigest(this.view, name))]);
    return tags;
  }

  private get lifetime(): number {
    return this.task.manifest.options.cache!;
  }

  private isFresh({ startedAt }: CachedResult): boolean {
    return this.startedAt - startedAt < this.lifetime;
  }

  /** Covers the code, and the options that decide what becomes of its result. */
  private codeDigest(): string {
    const { task, attempt, view } = this;
    if (!codeDigests.has(task)) {
      const { kind, options } = task.manifest;
      const { buildFolder, hasXComBackend } = attempt.around;
      const installed = buildFolder && describeInstalled(buildFolder, view.fingerprint.packages);
      const children = kind === "branch" && task.downstream.map(({ id, manifest }) => [id, manifest.group]);
      const settings = [kind, options.pushXCom, options.outlets, hasXComBackend, children];
      codeDigests.set(task, digestOf([view.fingerprint.code, installed, settings]));
    }
    return codeDigests.get(task)!;
  }

  /** Gives this run its own copy of each value that is kept elsewhere, so that the source's run can be removed. */
  private async copy(result: CachedResult): Promise<CachedResult> {
    const { around, id } = this.attempt;
    const own = async (key: string, stored: StoredValue): Promise<StoredValue> => {
      if (!isHandle(stored)) return stored;
      if (!stored.startsWith(BACKEND_PREFIX))
        return storeEncoded(around, id.runId, await loadEncoded(around, stored), key);
      return storeValue(around, await loadValue(around, stored), { ...id, dagId: this.plan.dag.id, key }, key);
    };
    const xcoms: CachedResult["xcoms"] = [];
    for (const [key, stored] of result.xcoms) xcoms.push([key, await own(key, stored)]);
    return { ...result, xcoms, value: result.value && (await own(RESULT_KEY, result.value)) };
  }

  private async replay({ source, startedAt, value, stops, xcoms, notes }: CachedResult): Promise<Outcome> {
    const { attempt } = this;
    await Promise.all(xcoms.map(([key, stored]) => attempt.around.host.pushXCom(attempt.id, key, stored)));
    if (notes.label !== undefined) attempt.notes.label(notes.label);
    for (const { title, url } of notes.links ?? []) attempt.notes.link(title, url);
    for (const { asset, metadata } of notes.attached ?? []) attempt.notes.attach(asset, metadata);
    attempt.notes.cache({ hit: source, at: startedAt });
    return { type: "success", value: value ?? undefined, stops };
  }

  /** What the attempt read, with what its code may have kept from earlier reads in this process. */
  private async allReads(): Promise<Map<string, string>> {
    const { view } = this;
    const inherited = this.watch.inherited(view.fingerprint);
    const isUnsteady = ([, digest]: [string, unknown]): boolean => digest === UNSTEADY;
    const all = new Map([
      ...(this.readsOfTask ?? []),
      ...inherited,
      ...this.reads,
      ...[...inherited].filter(isUnsteady),
    ]);
    const reads = new Map<string, string>();
    for (const [name, digest] of all) {
      reads.set(name, digest ?? (await presentDigest(view, name)));
      // This ends the process. A new one has kept nothing, so the next attempt can save its result.
      if (digest === UNSTEADY && this.reads.get(name) !== UNSTEADY) this.attempt.abandoned = true;
    }
    return reads;
  }
}

function describeChanges(names: string[]): string | undefined {
  if (names.length === 0) return undefined;
  const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "";
  return `${names.slice(0, MOST_NAMED).map(describeRead).join(", ")}${more} changed`;
}
