import { createRequire } from "node:module";

type ShortActions = typeof import("./short-actions.js");

/** Loads `short-actions.ts`. It is built as CommonJS, which `import()` would first scan for its exports. */
export function loadActions(): ShortActions["actions"] {
  return (createRequire(import.meta.url)("./short-actions.cjs") as ShortActions).actions;
}
