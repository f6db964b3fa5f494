/**
 * A CommonJS package that declares `sideEffects: false`, as the AWS SDK does, loads when one of its exports is first
 * read. So a process whose tasks do not use it never loads it.
 */
import { DEFER_PACKAGE } from "@taskflow/sdk/bundle";

/** Whether each mention of `specifier` in `text` imports exports by name. A default or a namespace needs the whole package. */
export function importsByName(text: string, specifier: string): boolean {
  const before = text.replaceAll("'", '"').split(`"${specifier}"`).slice(0, -1);
  const byName = /\b(?:import|export)\s*(?:type\s*)?\{(?![^{}]*\bdefault\b)[^{}/]*\}\s*from\s*$/;
  return before.length > 0 && before.every((part) => byName.test(part));
}

/** The code of a module that stands for the package. esbuild copies a module's own properties, and keeps its prototype. */
export function deferredModule(specifier: string): string {
  return `
    let loaded;
    const plainly = () => (loaded ??= require(${JSON.stringify(specifier)}));
    const load = globalThis[Symbol.for(${JSON.stringify(DEFER_PACKAGE)})]?.(plainly) ?? plainly;
    module.exports = Object.create(new Proxy({}, { get: (_, name) => name === "__esModule" || load()[name] }));`;
}
