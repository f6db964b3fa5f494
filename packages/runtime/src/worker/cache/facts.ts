/** What `node:os` and `process` say of the machine and the user. What changes by the moment, as `freemem()` does, is like the clock. */
import { syncBuiltinESMExports } from "node:module";
import os from "node:os";

type Holder = Record<string, ((...args: unknown[]) => unknown) | undefined>;

const OS =
  "homedir tmpdir userInfo hostname networkInterfaces release version machine cpus availableParallelism totalmem";
const PROCESS = "cwd getuid geteuid getgid getegid getgroups";
const HOLDERS = { os, process } as unknown as Record<string, Holder>;
/** Windows lacks some. */
const FACTS = Object.entries({ os: OS, process: PROCESS }).flatMap(([owner, names]) =>
  names
    .split(" ")
    .flatMap((name) => (HOLDERS[owner]![name] ? { fact: `${owner}.${name}`, holder: HOLDERS[owner]!, name } : [])),
);
/** The function behind each one that `watchFacts` has put in its place. */
const unwatched = new WeakMap<object, () => unknown>();

/** Tells `note` of each call of a fact such as `os.homedir`, until the function that this gives is called. */
export function watchFacts(note: (fact: string) => void): () => void {
  for (const { fact, holder, name } of FACTS) {
    const real = holder[name]!;
    holder[name] = new Proxy(real, { apply: (...call) => (note(fact), Reflect.apply(...call)) });
    unwatched.set(holder[name], real);
  }
  syncBuiltinESMExports();
  return () => {
    for (const { holder, name } of FACTS) holder[name] = unwatched.get(holder[name]!) ?? holder[name];
    syncBuiltinESMExports();
  };
}

export function readFact(fact: string): unknown {
  const { holder, name } = FACTS.find((each) => each.fact === fact)!;
  const value = (unwatched.get(holder[name]!) ?? holder[name]!)();
  // A processor's speed and times change by the moment.
  return name === "cpus" ? (value as os.CpuInfo[]).map(({ model }) => model) : value;
}
