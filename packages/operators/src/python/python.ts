import { TaskflowError } from "@taskflow/sdk/errors";
import type { Parsed, Schema } from "@taskflow/sdk/schema";
import type { EnvOption } from "../environment.js";
import { lazy } from "../lazy.js";

/** Which function to call, and in which Python. */
export interface PythonOptions {
  /** From the project's root. Written as a literal, it travels with the build, with the modules beside it. */
  file: string;
  /** The function's name. */
  call: string;
  /** Default: none. */
  args?: readonly unknown[];
  /** Keyword arguments. One that is `undefined` is left out. Default: none. */
  kwargs?: Readonly<Record<string, unknown>>;
  /**
   * A Python program, or a virtualenv's folder. Default: uv's environment if the file declares its dependencies, or
   * else `TASKFLOW_PYTHON`, the project's `.venv` or `python3`.
   */
  interpreter?: string | undefined;
  /** Added to the worker's environment; `undefined` removes a variable. Default: none. */
  env?: EnvOption;
  /** Starts an interpreter for this call alone, which frees its memory afterwards. Default: false. */
  fresh?: boolean;
  /** Stops the call, as the task's timeout and a cancel do. Default: none. */
  signal?: AbortSignal | undefined;
}

/** An exception that a Python function raised. */
export class PythonError extends TaskflowError {
  override readonly name: string = "PythonError";

  constructor(
    /** The name of the exception's class, such as `ValueError`. */
    readonly type: string,
    message: string,
    readonly traceback: string,
  ) {
    super("failed", `${message ? `${type}: ${message}` : type}\n${traceback}`.trimEnd());
  }
}

const implementation = lazy(() => import("./run.js"));

/** Calls a Python function, and checks and types what it returns with a zod schema. What it prints is the task's log. */
export function python<S extends Schema>(options: PythonOptions & { result: S }): Promise<Parsed<S>>;
/** Calls a Python function, and resolves to what it returns. What it prints is the task's log. */
export function python<T = unknown>(options: PythonOptions): Promise<T>;
export async function python(options: PythonOptions & { result?: Schema }): Promise<unknown> {
  return (await implementation()).runPython(options);
}
