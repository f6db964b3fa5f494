/** `createRequire` of `node:module`, for a file that makes its own `require`. */
import { ownRequireOf } from "../../own-require.js";
import { packageOf } from "../packages/code.js";
import { partlyKnown } from "../project/place.js";
import { refuse } from "../unknown.js";
import { notRun, provideFunction, type Provider } from "./provide.js";

const FIX =
  "Write `const require = createRequire(import.meta.url)` at the top level, and only call it. Or use `import`.";

export const provideNodeModule: Provider = ({ machine, modules }, specifier) => {
  function createRequire(): unknown {
    const call = machine.calls.at(-1)!;
    if (packageOf(call) || ownRequireOf(call.getSourceFile())?.creation !== call)
      throw refuse("external", call, "makes a `require` that a build cannot follow", FIX);
    return modules.createRequire();
  }
  return partlyKnown(notRun(specifier), { createRequire: provideFunction(createRequire) });
};
