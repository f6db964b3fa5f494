/**
 * The globals as a package sees them. Packages probe their host, so they see which globals Node has. A class that a
 * build cannot run is there for `typeof` and `instanceof`, and calling it gives an unknown value.
 */
import { allowBuiltins, globalValue, protectBuiltins } from "../builtins.js";
import { Unknown } from "../unknown.js";

let globalObject: object | undefined;

/** `globalThis`. */
export function packageGlobalObject(): object {
  if (!globalObject) {
    globalObject = {};
    for (const name of Object.getOwnPropertyNames(globalThis))
      Object.defineProperty(globalObject, name, { get: () => packageGlobal(name) });
    protectBuiltins([globalObject]);
  }
  return globalObject;
}

export function packageGlobal(name: string): unknown {
  if (name === "globalThis" || name === "global") return packageGlobalObject();
  const value = globalValue(name);
  const real: unknown = value instanceof Unknown && /^[A-Z]/.test(name) ? Reflect.get(globalThis, name) : undefined;
  if (typeof real !== "function" && real !== Reflect) return value;
  protectBuiltins([real, Reflect.get(real, "prototype") ?? real]);
  return real;
}

allowBuiltins(ArrayBuffer, "isView", "v:k");
allowBuiltins(Reflect, "ownKeys", "v:o");
