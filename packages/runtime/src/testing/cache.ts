/** Lets `cache` work in `runDag`, which has no build, and a new store for each run. */
import { syncBuiltinESMExports } from "node:module";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { Fingerprint } from "@taskflow/sdk/manifest";
import { type CacheDump, dumpCache, restoreCache } from "../store/cache-dump.js";
import type { Database } from "../store/database.js";
import { ReadWatch } from "../worker/cache/watch.js";
import type { DagRun } from "./types.js";

const numbers = new WeakMap<object, number>();
let count = 0;
const numberOf = (code: object): number => numbers.get(code) ?? numbers.set(code, ++count).get(code)!;

/** Within one process, code is the same if it is the same class, with the same functions as its stubs. */
export function fingerprintOf(taskClass: object, method: string, stubs: [name: string, stub: object][]): Fingerprint {
  const code = JSON.stringify([numberOf(taskClass), method, stubs.map(([name, stub]) => [name, numberOf(stub)])]);
  // The config is an object that a test can change, so a task that reads it never hits in another run.
  return { code, config: `${++count}`, packages: [] };
}

const dumps = new WeakMap<DagRun, CacheDump>();
/** Runs that overlap share one proxy of the environment. */
let shared: { watch: ReadWatch; real: NodeJS.ProcessEnv; users: number } | undefined;

/** Calls `run` with the cache of `earlier` in the store, and with the reads of tasks watched. */
export async function withCache(
  world: { readWatch: ReadWatch | undefined },
  db: Database,
  earlier: DagRun | undefined,
  run: () => Promise<DagRun>,
): Promise<DagRun> {
  if (earlier && !dumps.has(earlier))
    throw new TaskflowError("invalid", "cacheFrom takes what runDag gave for a DAG in which a task has `cache`.");
  if (earlier) await restoreCache(db, dumps.get(earlier)!);
  const mine = (shared ??= { watch: new ReadWatch(process.env), real: process.env, users: 0 });
  if (mine.users++ === 0)
    setEnvironment(
      new Proxy(mine.real, { ...mine.watch.traps, set: (env, name, value) => Reflect.set(env, name, value) }),
    );
  world.readWatch = mine.watch;
  try {
    const result = await run();
    dumps.set(result, await dumpCache(db));
    return result;
  } finally {
    if (--mine.users === 0) {
      setEnvironment(mine.real);
      mine.watch.stop();
      shared = undefined;
    }
  }
}

function setEnvironment(env: NodeJS.ProcessEnv): void {
  process.env = env;
  syncBuiltinESMExports();
}
