import { existsSync } from "node:fs";
import type { ReadWatch } from "../../../worker/cache/watch.js";
import { before } from "./output.js";

/** The globals that tasks are known to replace. */
const BUILT_INS = ["fetch", "Date", "Promise", "JSON", "console", "setTimeout", "setInterval"];

export const builtIns = (): unknown[] => BUILT_INS.map((name) => Reflect.get(globalThis, name));

/** What a module may look at as it loads, and other code may change. */
export interface Snapshot {
  env: NodeJS.ProcessEnv;
  variables: NodeJS.ProcessEnv;
  /** Absent if the working directory has been removed. */
  folder: string | undefined;
  builtIns: unknown[];
}

/** Undoes what an attempt does to the environment and the working directory. It watches writes, as reading all is slow. */
export class Environment {
  /** Set by `watchReads`. */
  readWatch: ReadWatch | undefined;
  private readonly traps: ProxyHandler<NodeJS.ProcessEnv>;
  /** The environment behind the proxy. A read of it counts for no `cache`. */
  readonly real: NodeJS.ProcessEnv = process.env;
  /** A call of this counts for no `cache` either. */
  private readonly cwd = process.cwd.bind(process);
  private readonly folder = this.cwd();
  private readonly watched: NodeJS.ProcessEnv;
  private baseline: NodeJS.ProcessEnv | undefined;

  constructor() {
    const beforeChange = (): void => {
      this.baseline ??= { ...this.real };
    };
    this.traps = {
      set: (env, name, value) => (beforeChange(), Reflect.set(env, name, value)),
      defineProperty: (env, name, descriptor) => (beforeChange(), Reflect.defineProperty(env, name, descriptor)),
      deleteProperty: (env, name) => (beforeChange(), Reflect.deleteProperty(env, name)),
    };
    process.env = this.watched = new Proxy(this.real, this.traps);
    before(process, ["loadEnvFile"], beforeChange);
  }

  /** Starts to record what user code reads, for `cache`. It must come before any of that code loads. */
  async watchReads(): Promise<void> {
    const { ReadWatch } = await import("../../../worker/cache/watch.js");
    Object.assign(this.traps, (this.readWatch ??= new ReadWatch(this.real)).traps);
  }

  /** Keeps what `load` sets for good, because a module such as `dotenv/config` runs only once. */
  async keeping<T>(load: () => Promise<T>): Promise<T> {
    const earlier = this.baseline && { ...this.real };
    const loaded = await load();
    if (!earlier) this.baseline = undefined;
    for (const [name, value] of this.baseline ? Object.entries(this.real) : []) {
      if (earlier?.[name] !== value) this.baseline![name] = value;
    }
    return loaded;
  }

  snapshot(): Snapshot {
    return { env: process.env, variables: { ...this.real }, folder: this.currentFolder(), builtIns: builtIns() };
  }

  /** Runs `load` with the process as it was at `earlier`. The variables that it sets are kept for good. */
  within<T>(earlier: Snapshot, load: () => T): T {
    const [present, baseline] = [this.snapshot(), this.baseline];
    this.returnTo(earlier);
    try {
      return load();
    } finally {
      const written = Object.entries(this.real).filter(([name, value]) => earlier.variables[name] !== value);
      this.returnTo(present);
      this.baseline = baseline;
      for (const variables of [this.real, baseline ?? {}]) Object.assign(variables, Object.fromEntries(written));
    }
  }

  restore(): void {
    if (process.env !== this.watched) process.env = this.watched;
    if (this.currentFolder() !== this.folder) process.chdir(this.folder);
    if (this.baseline) this.setVariables(this.baseline);
    this.baseline = undefined;
  }

  private returnTo(snapshot: Snapshot): void {
    process.env = snapshot.env;
    this.setVariables(snapshot.variables);
    const { folder } = snapshot;
    if (folder !== undefined && folder !== this.currentFolder() && existsSync(folder)) process.chdir(folder);
    for (const [at, value] of builtIns().entries()) {
      if (value !== snapshot.builtIns[at]) Reflect.set(globalThis, BUILT_INS[at]!, snapshot.builtIns[at]);
    }
  }

  private setVariables(variables: NodeJS.ProcessEnv): void {
    for (const name of Object.keys(this.real)) if (!(name in variables)) delete this.real[name];
    for (const [name, value] of Object.entries(variables)) if (this.real[name] !== value) this.real[name] = value;
  }

  private currentFolder(): string | undefined {
    try {
      return this.cwd();
    } catch {
      // The task removed the folder that it had moved to.
      return undefined;
    }
  }
}
