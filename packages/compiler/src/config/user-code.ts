import type { Writable } from "node:stream";

/**
 * Runs code of the config file, noting in `variables` what it reads of the environment, on which the build then
 * depends. What it prints goes to stderr, as stdout may be holding JSON.
 */
export async function runConfigCode<T>(variables: Set<string>, code: () => Promise<T>): Promise<T> {
  const { env, stdout, stderr } = process;
  const { write } = stdout;
  const note = (name: string | symbol): unknown => typeof name === "string" && variables.add(name);
  process.env = new Proxy(env, {
    get: (target, name) => (note(name), Reflect.get(target, name)),
    has: (target, name) => (note(name), Reflect.has(target, name)),
    set: (target, name, value) => Reflect.set(target, name, value),
  });
  stdout.write = stderr.write.bind(stderr) as Writable["write"];
  try {
    return await code();
  } finally {
    process.env = env;
    stdout.write = write;
  }
}
