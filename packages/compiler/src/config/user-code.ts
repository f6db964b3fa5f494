import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import path from "node:path";
import type { Writable } from "node:stream";
import { fileURLToPath } from "node:url";

/** Starts the name of the folder from which the compiled config runs. */
export const SCRIPT_FOLDER = "taskflow-config-";

/** What the config's code has read, on which the build then depends. */
export interface ConfigReads {
  /** Absolute, with the files that the config was made from. */
  files: string[];
  /** The names of environment variables. */
  variables: Set<string>;
}

/** Runs code of the config file, noting what it reads. What it prints goes to stderr, as stdout may be holding JSON. */
export async function runConfigCode<T>({ files, variables }: ConfigReads, code: () => Promise<T>): Promise<T> {
  const { env, exit, stdout, stderr } = process;
  const { write } = stdout;
  const note = (name: string | symbol): unknown => typeof name === "string" && variables.add(name);
  process.env = new Proxy(env, {
    get: (target, name) => (note(name), Reflect.get(target, name)),
    has: (target, name) => (note(name), Reflect.has(target, name)),
    set: (target, name, value) => Reflect.set(target, name, value),
  });
  stdout.write = stderr.write.bind(stderr) as Writable["write"];
  // An exit would end the command with the config's status, as though it had done its work.
  process.exit = (): never => {
    throw new Error("it called process.exit(). Throw an error instead.");
  };
  const stopNoting = noteReads(files);
  try {
    return await code();
  } finally {
    process.env = env;
    process.exit = exit;
    stdout.write = write;
    stopNoting();
  }
}

/** The functions of `fs` that learn something from the path that they are given, in each of their forms. */
const READS = /^(?:readFile|readdir|opendir|exists|access|l?stat|createReadStream)(?:Sync)?$/;

function noteReads(files: string[]): () => void {
  const noting: ProxyHandler<Function> = {
    apply(read, self, args: unknown[]): unknown {
      const file = args[0] instanceof URL ? fileURLToPath(args[0]) : args[0];
      // The rest of the process reads files meanwhile.
      const isOfConfig = typeof file === "string" && new Error().stack?.includes(SCRIPT_FOLDER);
      if (isOfConfig && !files.includes(path.resolve(file))) files.push(path.resolve(file));
      return Reflect.apply(read, self, args);
    },
  };
  const originals = [fs, fs.promises].flatMap((holder) =>
    Object.keys(holder)
      .filter((name) => READS.test(name))
      .map((name) => ({ holder, name, read: Reflect.get(holder, name) as Function })),
  );
  const install = (wrap: (read: Function) => Function): void => {
    for (const { holder, name, read } of originals) Reflect.set(holder, name, wrap(read));
    syncBuiltinESMExports();
  };
  install((read) => new Proxy(read, noting));
  return () => install((read) => read);
}
