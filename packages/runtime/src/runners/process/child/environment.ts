import type { ReadWatch } from "../../../worker/cache/watch.js";
import { before } from "./output.js";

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

  restore(): void {
    if (process.env !== this.watched) process.env = this.watched;
    if (!this.isInFolder()) process.chdir(this.folder);
    const { baseline } = this;
    if (!baseline) return;
    this.baseline = undefined;
    for (const name of Object.keys(this.real)) if (!(name in baseline)) delete this.real[name];
    for (const [name, value] of Object.entries(baseline)) if (this.real[name] !== value) this.real[name] = value;
  }

  private isInFolder(): boolean {
    try {
      return this.cwd() === this.folder;
    } catch {
      // The task removed the folder that it had moved to.
      return false;
    }
  }
}
