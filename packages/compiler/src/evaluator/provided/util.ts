/** The type tests of `node:util`, which packages use where Node offers them. */
import util from "node:util";
import { allowBuiltins } from "../builtins.js";
import { notRun, provideModule, type Provider } from "./provide.js";

export const provideUtil: Provider = (_, specifier) => {
  // The evaluator's own proxies and namespaces are not those that the code would meet.
  const types = { ...util.types, isProxy: notRun(specifier), isModuleNamespaceObject: notRun(specifier) };
  allowBuiltins(types, Object.keys(types).join(" "), "v:o");
  return provideModule(util, { types, isDeepStrictEqual: util.isDeepStrictEqual }, notRun(specifier));
};
