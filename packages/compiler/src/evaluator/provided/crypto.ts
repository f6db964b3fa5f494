/** The hashes of `node:crypto`. */
import { createRequire } from "node:module";
import { allowBuiltins } from "../builtins.js";
import { unknownAt } from "../unknown.js";
import { provideModule, type Provider } from "./provide.js";

export const provideCrypto: Provider = (_, specifier) => {
  const crypto = createRequire(import.meta.url)("node:crypto") as typeof import("node:crypto");
  const { createHash, createHmac, hash } = crypto;
  for (const sample of [createHash("sha256"), createHmac("sha256", "")]) {
    const prototype = Object.getPrototypeOf(sample) as object;
    allowBuiltins(prototype, "update digest", "o:jt", "target", "self");
    allowBuiltins(prototype, "copy", "o:j");
  }
  const rest = unknownAt("random", undefined, `comes from "${specifier}", of which a build runs only the hashes`);
  return provideModule(crypto, { createHash, createHmac, hash }, rest);
};
