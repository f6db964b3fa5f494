/** Loads the commands' work that is built as CommonJS. */
import { loadCompiled } from "@taskflow/sdk/compiled-code";

function load(file: string): unknown {
  const { exports, keepCode } = loadCompiled(file);
  process.once("exit", keepCode);
  return exports;
}

type ShortActions = typeof import("./short-actions.js");
export type RunActions = typeof import("./running/run.js");

export function loadActions(): ShortActions["actions"] {
  return (load("short-actions.cjs") as ShortActions).actions;
}

export function loadRunActions(): RunActions {
  return load("run.cjs") as RunActions;
}
