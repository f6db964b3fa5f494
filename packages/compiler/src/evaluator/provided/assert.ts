/** `node:assert`. An assertion about something unknown is left to the worker, which runs the module's top level too. */
import assert from "node:assert";
import { allowBuiltins, impure } from "../builtins.js";
import { fault } from "../unknown.js";
import type { Provider } from "./provide.js";

const COMPARISONS = "equal notEqual strictEqual notStrictEqual";
const DEEP_COMPARISONS = "deepEqual notDeepEqual deepStrictEqual notDeepStrictEqual match doesNotMatch fail ifError";

export const provideStrictAssert: Provider = (...given) => Reflect.get(provideAssert(...given) as object, "strict");

export const provideAssert: Provider = ({ machine }) => {
  const versionOf = (real: typeof assert | typeof assert.strict): Record<string, unknown> => {
    // Node's own would quote the compiler's source in its message.
    const ok = (value: unknown, message?: string | Error): void => {
      if (value || (message !== undefined && message !== null)) return real.ok(value, message);
      const error = new assert.AssertionError({ actual: value, expected: true, operator: "==" });
      throw fault(error, machine.calls.at(-1)!, "fails", "Correct the value, or the assertion.");
    };
    const rest = impure("unsupported", "is a part of node:assert that a build does not run");
    const provided = `${COMPARISONS} ${DEEP_COMPARISONS} AssertionError`.split(" ");
    const entries = Object.entries(real).map(([name, value]) => [name, provided.includes(name) ? value : rest]);
    const module = Object.assign(ok, Object.fromEntries(entries) as object, { ok });
    allowBuiltins(module, "ok", "v:kj");
    allowBuiltins(module, COMPARISONS, "v:ooj");
    allowBuiltins(module, `${DEEP_COMPARISONS} AssertionError`, "v:j");
    return module as unknown as Record<string, unknown>;
  };
  const strict = versionOf(assert.strict);
  strict.strict = strict;
  return Object.assign(versionOf(assert), { strict });
};
