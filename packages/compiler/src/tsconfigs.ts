import path from "node:path";
import { ts } from "ts-morph";
import { isInstalled, tsconfigOf, upwards } from "./project-files.js";

/** Gives each file the options of its own tsconfig. It reads each tsconfig once. */
export class Tsconfigs {
  readonly #byFolder = new Map<string, ts.CompilerOptions>();
  readonly #byTsconfig = new Map<string | undefined, ts.CompilerOptions>([[undefined, {}]]);

  /** @param onRead Hears of each tsconfig, and of each file that one extends. */
  constructor(
    private readonly root: string,
    private readonly onRead: (file: string) => void,
  ) {}

  /** Files of one tsconfig get the same object. */
  optionsOf(file: string): ts.CompilerOptions {
    const folder = path.dirname(file);
    if (!this.#byFolder.has(folder)) this.#byFolder.set(folder, this.#read(tsconfigOf(this.root, folder)));
    return this.#byFolder.get(folder)!;
  }

  #read(tsconfig: string | undefined): ts.CompilerOptions {
    if (tsconfig !== undefined && !this.#byTsconfig.has(tsconfig)) {
      const host: ts.ParseConfigFileHost = {
        ...ts.sys,
        readFile: (name) => (this.onRead(path.normalize(name)), ts.sys.readFile(name)),
        readDirectory: () => [],
        // The type check and the bundler report a broken tsconfig.
        onUnRecoverableConfigFileDiagnostic: () => {},
      };
      this.#byTsconfig.set(tsconfig, ts.getParsedCommandLineOfConfigFile(tsconfig, undefined, host)?.options ?? {});
    }
    return this.#byTsconfig.get(tsconfig)!;
  }
}

/** The files that decide which options these sources get: the tsconfigs, and the places where a nearer one would be. */
export function tsconfigInputs(root: string, sources: readonly string[]): Set<string> {
  const inputs = new Set<string>();
  const tsconfigs = new Tsconfigs(root, (file) => inputs.add(file));
  for (const file of sources.filter((each) => !isInstalled(root, each))) {
    tsconfigs.optionsOf(file);
    for (const candidate of upwards(path.dirname(file), "tsconfig.json")) {
      if (inputs.has(candidate)) break;
      inputs.add(candidate);
    }
  }
  return inputs;
}
