/** The `node:` modules and the packages whose build-time version is the compiler's own. Their files are never read. */
import { runTimeOnly } from "../sdk.js";
import { unknownAt } from "../unknown.js";
import { provideAssert, provideStrictAssert } from "./assert.js";
import { provideCrypto } from "./crypto.js";
import { provideFs, READ_SYNCHRONOUSLY } from "./fs.js";
import { provideNodeModule } from "./module.js";
import { PATH, POSIX_PATH } from "./path.js";
import { provideProcess } from "./process.js";
import { notRun, type Provider } from "./provide.js";
import { provideUrl } from "./url.js";
import { provideUtil } from "./util.js";
import { provideYaml } from "./yaml.js";

const environment: Provider = () => unknownAt("environment", undefined, "comes from the environment");

/** By specifier, without `node:`. `name/*` stands for the package's other entry points. */
const PROVIDERS = new Map<string, Provider>([
  ["taskflow-ts", ({ sdk }) => sdk.exports],
  ["taskflow-ts/*", () => runTimeOnly()],
  ["zod", ({ zod }) => zod.exports()],
  ["zod/v4", ({ zod }) => zod.exports()],
  ["zod/*", (_, specifier) => notRun(specifier)],
  ["path", () => PATH],
  ["path/posix", () => POSIX_PATH],
  ["process", provideProcess],
  ["module", provideNodeModule],
  ["os", environment],
  ["fs", provideFs],
  ["fs/promises", (_, specifier) => notRun(specifier, READ_SYNCHRONOUSLY)],
  ["yaml", provideYaml],
  ["url", provideUrl],
  ["util", provideUtil],
  ["crypto", provideCrypto],
  ["assert", provideAssert],
  ["assert/strict", provideStrictAssert],
]);

export function providerOf(specifier: string): Provider | undefined {
  const name = specifier.replace(/^node:/, "");
  return PROVIDERS.get(name) ?? PROVIDERS.get(name.replace(/\/.*/, "/*"));
}
