/** The things that a task can read while it runs: how to get the present value of each, and what to call it. */
import { createHash } from "node:crypto";
import { encode } from "@taskflow/sdk/codec";
import { isTaskflowError } from "@taskflow/sdk/errors";
import type { Fingerprint } from "@taskflow/sdk/manifest";
import type { TaskContext } from "@taskflow/sdk/scope";
import type { Attempt } from "../attempt.js";
import { readFact } from "./facts.js";

export const RUN_FIELDS = [
  "runId",
  "mapIndex",
  "attempt",
  "logicalDate",
  "dataInterval",
  "isLatest",
  "triggers",
] as const;

/** One attempt's view, which the task's code cannot change. */
export interface View {
  attempt: Attempt;
  context: TaskContext;
  fingerprint: Fingerprint;
  /** The environment as it was before any user code loaded, and as it was when the attempt started. */
  environments: NodeJS.ProcessEnv[];
}

/** Shells set these anew for each command. */
const SHELL_NAMES = new Set(["_", "SHLVL", "OLDPWD"]);

const KINDS = {
  variable: {
    words: (key: string) => `the Variable "${key}"`,
    value: ({ attempt }: View, key: string) => attempt.getVariable(key),
  },
  connection: {
    words: (id: string) => `the connection "${id}"`,
    value: ({ attempt }: View, id: string) => attempt.getConnection(id),
  },
  template: {
    words: (file: string) => `the template ${file}`,
    value: ({ attempt }: View, file: string) =>
      attempt
        .readTemplate(file)
        .catch((error: unknown) =>
          isTaskflowError(error) && error.kind === "not_found" ? null : Promise.reject(error),
        ),
  },
  config: { words: () => "the config", value: ({ fingerprint }: View) => fingerprint.config },
  env: {
    words: (name: string) => `the environment variable ${name}`,
    value: ({ environments }: View, name: string) => SHELL_NAMES.has(name) || environments.map((env) => env[name]),
  },
  envNames: {
    words: () => "the names in the environment",
    value: ({ environments }: View) =>
      Object.keys(Object.assign({}, ...environments))
        .filter((name) => !SHELL_NAMES.has(name))
        .sort(),
  },
  fact: { words: (fact: string) => `${fact}()`, value: (_: View, fact: string) => readFact(fact) },
  previousSuccess: {
    words: () => "the previous successful run",
    value: ({ attempt }: View, dagId: string, date: number) => attempt.previousSuccess(dagId, date),
  },
  field: {
    words: (name: string) => `context().${name}`,
    value: ({ context }: View, name: (typeof RUN_FIELDS)[number]) => context[name],
  },
  param: {
    words: (key: string) => `the param "${key}"`,
    value: ({ context }: View, key: string) => context.params[key],
  },
  paramNames: { words: () => "the names of the params", value: ({ context }: View) => Object.keys(context.params) },
  xcom: {
    words: ({ task }: { task?: string }) => `an XCom of "${task ?? "its own"}"`,
    value: ({ context }: View, from: Parameters<TaskContext["xcom"]["pull"]>[0]) => context.xcom.pull(from),
  },
  state: { words: () => "its state", value: ({ attempt }: View) => attempt.around.host.readState(attempt.id) },
  taskStates: { words: () => "the states of the run's tasks", value: ({ context }: View) => context.taskStates() },
};

type Kinds = typeof KINDS;
export type Read = {
  [Kind in keyof Kinds]: [Kind, ...(Parameters<Kinds[Kind]["value"]> extends [View, ...infer Rest] ? Rest : never)];
}[keyof Kinds];

/** By each `Read` as JSON, the `digestOf` its value. It is null where the value cannot change during an attempt. */
export type Reads = Map<string, string | null>;

/** Stands for the digest of something that gave two different values, an error, or a value that cannot be encoded. */
export const UNSTEADY = "unsteady";

/** It is not keyed, so it must stay in memory. */
export function digestOf(value: unknown): string {
  try {
    return createHash("sha256").update(encode(value), "utf16le").digest("base64url");
  } catch {
    return UNSTEADY;
  }
}

/** Passes on the outcome of a read, after giving `note` its digest. Code that catches an error has no value to compare. */
export function whenRead<T>(value: Promise<T>, note: (digest: string) => void): Promise<T> {
  return value.then(
    (found) => (note(digestOf(found)), found),
    (error: unknown) => (note(UNSTEADY), Promise.reject(error)),
  );
}

export function addRead(reads: Reads, name: string, digest: string | null): void {
  reads.set(name, reads.has(name) && reads.get(name) !== digest ? UNSTEADY : digest);
}

/** The digest of what the read with this JSON would give now. */
export async function presentDigest(view: View, name: string): Promise<string> {
  const [kind, ...args] = JSON.parse(name) as Read;
  try {
    return digestOf(await Reflect.apply(KINDS[kind].value, undefined, [view, ...args]));
  } catch {
    return UNSTEADY;
  }
}

export function describeRead(name: string): string {
  const [kind, ...args] = JSON.parse(name) as Read;
  return Reflect.apply(KINDS[kind].words, undefined, args) as string;
}
