import { statSync } from "node:fs";
import path from "node:path";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { projectFile } from "@taskflow/sdk/project-file";
import type { Schema } from "@taskflow/sdk/schema";
import { findScope } from "@taskflow/sdk/scope";
import { abortSignal } from "../abort.js";
import { renderEnv } from "../environment.js";
import { checkedResult } from "../integers.js";
import { mask } from "../masking.js";
import { logOutput } from "../program.js";
import { chooseInterpreter } from "./choose.js";
import type { Interpreter, Launch, Message } from "./interpreter.js";
import { withInterpreter } from "./pool.js";
import { PythonError, type PythonOptions } from "./python.js";
import { SERVICES, SIGNALS } from "./services.js";
import { toLine } from "./values.js";

const MOST_REMEMBERED = 100;
/** By a file's version, `interpreter` and the environment. */
const launches = new Map<string, Launch>();

export async function runPython(options: PythonOptions & { result?: Schema }): Promise<unknown> {
  const { call, args = [], kwargs = {} } = options;
  if (typeof options.file !== "string" || typeof call !== "string" || !Array.isArray(args)) {
    throw new TaskflowError(
      "invalid",
      'python takes options such as { file: "py/model.py", call: "fit", args: [rows] }.',
    );
  }
  const file = projectFile(options.file);
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats?.isFile()) {
    throw new TaskflowError(
      "not_found",
      `There is no Python file "${options.file}". Write its path from the project's root. If the path is computed, add the file to the config's \`include\`.`,
    );
  }
  const signal = abortSignal(options.signal);
  const request = await toLine({ file, call, args, kwargs });
  const added = options.env && (await renderEnv("python", options.env));
  // A module may read the environment as it loads, so an interpreter serves only calls that have the same one.
  const key =
    JSON.stringify([file, stats.mtimeMs, options.interpreter, process.cwd(), Object.entries(added ?? {})]) +
    environmentText();
  let launch = launches.get(key);
  if (!launch) {
    launch = await chooseInterpreter(file, options.interpreter, { ...process.env, ...added }, signal);
    if (launches.size >= MOST_REMEMBERED) launches.clear();
    launches.set(key, launch);
  }
  findScope()?.rendered("python", `${options.file}: ${call}`);

  const need = { ...launch, key: options.fresh ? undefined : key };
  const reply = await withInterpreter(need, signal, (interpreter) => converse(interpreter, request, signal)).catch(
    (error: unknown) => {
      // Its environment may have been removed, as by `uv cache clean`.
      launches.delete(key);
      throw error;
    },
  );
  if (reply.type === "signal") return SIGNALS[reply.signal](reply.argument as never);
  if (reply.type === "raised") {
    const traceback = reply.traceback.replaceAll(
      `File "${path.dirname(file)}/`,
      `File "${path.dirname(options.file)}/`,
    );
    throw new PythonError(reply.name, mask(reply.message), mask(traceback));
  }
  return options.result ? checkedResult(options.result, reply.value, `The result of ${call}()`) : reply.value;
}

/** It takes half as long as a copy of `process.env`, which would be the largest cost of a small call. */
function environmentText(): string {
  const { env } = process;
  return Object.getOwnPropertyNames(env).reduce((text, name) => `${text}\0${name}=${env[name]}`, "");
}

/** Answers the function's requests until it has ended. */
async function converse(
  interpreter: Interpreter,
  request: string,
  signal: AbortSignal,
): Promise<Exclude<Message, { type: "ask" }>> {
  interpreter.onOutput = logOutput();
  for (let line = request; ;) {
    const message = await interpreter.exchange(line, signal);
    if (message.type !== "ask") return message;
    try {
      line = await toLine({ value: await Reflect.apply(SERVICES[message.service], undefined, message.args) });
    } catch (error) {
      line = await toLine({ error: messageOf(error) });
    }
  }
}
