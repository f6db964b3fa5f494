/** Loads the commands' work that is built as CommonJS, which `import()` would first scan for its exports. */
import { createRequire } from "node:module";

const load = (file: string): unknown => createRequire(import.meta.url)(file);

type ShortActions = typeof import("./short-actions.js");
export type RunActions = typeof import("./running/run.js");

export function loadActions(): ShortActions["actions"] {
  return (load("./short-actions.cjs") as ShortActions).actions;
}

export function loadRunActions(): RunActions {
  return load("./run.cjs") as RunActions;
}
