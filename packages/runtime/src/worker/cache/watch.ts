/** Records what user code reads. A module outlives an attempt, so the process also remembers what earlier code has read. */
import type { Fingerprint } from "@taskflow/sdk/manifest";
import { runningScope, type WorkScope } from "../scope.js";
import { watchFacts } from "./facts.js";
import { addRead, type Read, type Reads, whenRead } from "./reads.js";

/** Watches all the user code of one process, from before any of it loads. */
export class ReadWatch {
  readonly firstEnvironment: NodeJS.ProcessEnv;
  /** What each attempt with `cache` has read. It is null while the attempt only compares an entry's reads, which then count for nobody. */
  readonly recordings: WeakMap<WorkScope, Reads | null> = new WeakMap();
  /** Gives `node:os` and `process` their own functions back. */
  readonly stop: () => void;
  private readonly whileLoading: Reads = new Map();
  private readonly byAnyCode: Reads = new Map();
  private readonly byCode = new Map<string, Reads>();
  /** How many loads of user code are under way. */
  private loading = 0;

  /** The traps that make a proxy of the environment report its reads. */
  readonly traps: ProxyHandler<NodeJS.ProcessEnv> = {
    get: (env, name) => (this.noteEnv(name), Reflect.get(env, name)),
    has: (env, name) => (this.noteEnv(name), Reflect.has(env, name)),
    getOwnPropertyDescriptor: (env, name) => (this.noteEnv(name), Reflect.getOwnPropertyDescriptor(env, name)),
    ownKeys: (env) => (this.note(runningScope(), ["envNames"]), Reflect.ownKeys(env)),
  };

  /** @param real The environment itself, behind the proxy. */
  constructor(private readonly real: NodeJS.ProcessEnv) {
    this.firstEnvironment = this.environment();
    // This also gives `import { env } from "node:process"` the proxy.
    this.stop = watchFacts((fact) => this.note(runningScope(), ["fact", fact]));
  }

  /** What is read until `load` has settled counts for every task, since a module loads only once. */
  duringLoad<T>(load: () => Promise<T>): Promise<T> {
    this.loading++;
    return load().finally(() => this.loading--);
  }

  /** A copy of the environment, which counts as no read. */
  environment(): NodeJS.ProcessEnv {
    return { ...this.real };
  }

  /** The earlier reads whose values a task's code may have kept. */
  inherited({ keeps }: Fingerprint): Reads {
    const kept = [...this.byAnyCode].filter(
      ([name]) => keeps === "anything" || (keeps && /^\["(?:env|fact)/.test(name)),
    );
    return new Map([...this.whileLoading, ...kept]);
  }

  /** What the attempts of the tasks with this `code` have read of their runs, if it `keeps` anything. */
  readsOfTask(code: string): Reads {
    return this.byCode.get(code) ?? this.byCode.set(code, new Map()).get(code)!;
  }

  private noteEnv(name: string | symbol): void {
    if (typeof name === "string") this.note(runningScope(), ["env", name]);
  }

  /** Notes a read once it has its value. */
  follow<T>(scope: WorkScope, read: Read, value: Promise<T>): Promise<T> {
    return whenRead(value, (digest) => this.note(scope, read, digest));
  }

  note(scope: WorkScope | undefined, read: Read, digest: string | null = null): void {
    const recording = scope && this.recordings.get(scope);
    if (recording === null && this.loading === 0) return;
    const name = JSON.stringify(read);
    if (this.loading > 0) addRead(this.whileLoading, name, digest);
    if (recording) addRead(recording, name, digest);
    if (scope && read[0] !== "previousSuccess") addRead(this.byAnyCode, name, digest);
  }
}
