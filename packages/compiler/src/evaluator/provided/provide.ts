/** What a provider needs to give build-time code its version of a `node:` module or a package. */
import { allowBuiltins } from "../builtins.js";
import type { Evaluation } from "../evaluation.js";
import { unknownAt, type Unknown } from "../unknown.js";

/** Makes a module's exports. It is called at most once for each evaluation, when the module is first imported. */
export type Provider = (evaluation: Evaluation, specifier: string) => unknown;

/**
 * The exports of a module: those in `provided`, and `rest` for every other export that the `real` module has.
 *
 * A provided function runs natively, once its arguments are known all the way down, and must not change them.
 * `machine.calls.at(-1)` is the call. It may throw an `Error`, which build-time code can catch, or a `Stop`, which
 * makes its result unknown.
 */
export function provideModule(real: object, provided: Record<string, unknown>, rest: Unknown): Record<string, unknown> {
  const module = { ...Object.fromEntries(Object.keys(real).map((name) => [name, rest])), ...provided };
  allowBuiltins(module, Object.keys(provided).join(" "), "v:j");
  return module;
}

/** Lets build-time code call one function, on the terms of `provideModule`. */
export function provideFunction<F extends Function>(fn: F): F {
  allowBuiltins({ fn }, "fn", "v:j");
  return fn;
}

/** The value of a module that a build neither provides nor reads. */
export function notRun(specifier: string, fix?: string): Unknown {
  return unknownAt("external", undefined, `comes from "${specifier}", which a build does not run`, fix);
}
