/** Loads the parts of the command line that are built as CommonJS. */
import { loadCompiled } from "@taskflow/sdk/compiled-code";

export function load<Exports>(file: string): Exports {
  const { exports, keepCode } = loadCompiled<Exports>(file);
  process.once("exit", keepCode);
  return exports;
}

type ShortActions = typeof import("./short-actions.js");
export type RunActions = typeof import("./running/run.js");

export function loadActions(): ShortActions["actions"] {
  return load<ShortActions>("short-actions.cjs").actions;
}

export function loadRunActions(): RunActions {
  return load<RunActions>("run.cjs");
}
