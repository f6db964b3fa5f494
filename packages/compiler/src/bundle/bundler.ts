import { createHash } from "node:crypto";
import { realpathSync } from "node:fs";
import path from "node:path";
import { BUNDLE_ENTRY } from "@taskflow/sdk/bundle";
import type { BuildContext, BuildResult, Metafile } from "esbuild";
import type { Diagnostic } from "../diagnostics/diagnostic.js";
import { projectPath } from "../diagnostics/span.js";
import type { Extraction } from "../evaluator/types.js";
import type { BuildFiles } from "../types.js";
import { ENTRY_POINT, entryPlugin, refusedToRequire, ROOT_EXPRESSION } from "./entry-plugin.js";
import {
  bundleDiagnostics,
  callEsbuild,
  droppedImports,
  esbuildOptions,
  type InMemoryOptions,
  inputsOf,
} from "./esbuild.js";
import { listPackages, type PackageLists } from "./list-packages.js";
import { PackageCopies } from "./package-copies.js";
import type { UsedPackage } from "./packages-plugin.js";
import { Redirects } from "./redirects.js";

/** The code that workers load. */
export interface BundleOutput {
  files: BuildFiles;
  packages: PackageLists;
  /** The files that it was made from, absolute. */
  sources: string[];
  /** The other files and folders that decided what it holds. */
  inputs: string[];
  /** The binary files that its code opens. */
  assets: string[];
  /** What each module imports, by esbuild's name for the module. */
  graph: Metafile["inputs"];
  /** The text that was compiled for each script, by its absolute path. */
  texts: ReadonlyMap<string, string>;
  diagnostics: Diagnostic[];
}

/** What the plugins report while one bundle is made. */
class Findings {
  readonly packages: UsedPackage[] = [];
  readonly inputs = new Set<string>();
  readonly assets = new Set<string>();
  readonly texts = new Map<string, string>();
  /** The name of each thread's compiled entry, without its extension, by its source. */
  readonly threads = new Map<string, string>();
  readonly warnings: Diagnostic[] = [];
}

/** What goes into a bundle. */
export interface BundleRequest extends Pick<Extraction, "modules" | "files" | "locate"> {
  configFile: string | undefined;
}

/** Bundles a project's task code. It keeps parsed files between calls. */
export class Bundler {
  private request: BundleRequest = { modules: new Map(), files: [], locate: () => undefined, configFile: undefined };
  private redirects: Redirects | undefined;
  private awaiting: string[] = [];
  private additions = new Map<string, string>();
  private found = new Findings();
  private readonly copies = new PackageCopies();
  private readonly shared: InMemoryOptions;
  private readonly context: Promise<BuildContext<InMemoryOptions>>;

  constructor(
    private readonly root: string,
    tsconfig: string | undefined,
  ) {
    this.shared = esbuildOptions({
      root,
      tsconfig,
      byPath: false,
      rootExpression: ROOT_EXPRESSION,
      isDagCode: (file) => this.request.files.includes(file),
      onPackage: (used) => this.found.packages.push(used),
      onInput: (file) => this.found.inputs.add(file),
      onAsset: (file) => this.found.assets.add(file),
      onThread: (file) => {
        const name = `thread-${createHash("sha256").update(projectPath(root, file)).digest("hex").slice(0, 8)}`;
        this.found.threads.set(file, name);
        return `${name}.mjs`;
      },
      onWarning: (warning) => this.found.warnings.push(warning),
      onText: (file, text) => this.found.texts.set(file, text),
      redirect: (file, text) => this.redirects?.apply(file, text) ?? text,
      additions: (file) => this.additions.get(file) ?? "",
    });
    this.context = callEsbuild((esbuild) =>
      esbuild.context({
        ...this.shared,
        entryPoints: [{ in: ENTRY_POINT, out: path.posix.parse(BUNDLE_ENTRY).name }],
        // Each DAG file is a chunk, so loading one runs no other.
        splitting: true,
        chunkNames: "[hash]",
        plugins: [entryPlugin(root, () => ({ ...this.request, awaiting: this.awaiting })), ...this.shared.plugins],
      }),
    );
  }

  async bundle(request: BundleRequest): Promise<BundleOutput> {
    this.request = request;
    const redirects = (this.redirects = new Redirects(this.root, request.locate));
    this.additions = new Map(
      [...request.modules.values()]
        .filter(({ expose }) => expose.length > 0)
        .map(({ file, expose }) => [
          realpathSync(file),
          expose.map(({ local, exported }) => `\n;export { ${local} as ${JSON.stringify(exported)} };`).join(""),
        ]),
    );
    try {
      const results = await this.compileAll(redirects);
      const { found } = this;
      const folder = path.posix.dirname(BUNDLE_ENTRY);
      const outputs = results.flatMap(({ outputFiles }) => outputFiles);
      const copies = await this.copies.of(found.packages);
      return {
        files: new Map([
          ...outputs.map((file) => [`${folder}/${path.basename(file.path)}`, file.contents] as const),
          ...[...copies.values()].flatMap((files) => [...files]),
        ]),
        packages: { ...listPackages(found.packages), ...(copies.size > 0 && { copiedPackages: [...copies.keys()] }) },
        sources: [...new Set(results.flatMap(({ metafile }) => inputsOf(this.root, metafile)))],
        inputs: [...found.inputs, ...found.packages.map((used) => path.join(used.folder, "package.json"))],
        assets: [...found.assets],
        graph: results[0]!.metafile.inputs,
        texts: found.texts,
        diagnostics: [...found.warnings, ...droppedImports(results[0]!.warnings)],
      };
    } catch (error) {
      const diagnostics = bundleDiagnostics(error);
      const nothing = { sources: [], inputs: [], assets: [], graph: {}, texts: new Map() };
      return { ...nothing, files: new Map(), packages: { packages: {} }, diagnostics };
    }
  }

  async close(): Promise<void> {
    await this.context.then(
      (context) => context.dispose(),
      () => undefined, // `bundle` has reported it.
    );
  }

  /** The tasks' bundle and those of their threads, made again for as long as `redirects` learns from them. */
  private async compileAll(redirects: Redirects): Promise<BuildResult<InMemoryOptions>[]> {
    for (;;) {
      this.found = new Findings();
      try {
        const results = [await this.compile()];
        // A thread shares no module with its task, so each is a bundle of its own. It may add further threads.
        for (const [file, out] of this.found.threads) {
          results.push(
            await callEsbuild((esbuild) => esbuild.build({ ...this.shared, entryPoints: [{ in: file, out }] })),
          );
        }
        if (!results.some(({ metafile }) => redirects.learnFrom(metafile))) return results;
      } catch (failure) {
        if (!redirects.learnFromFailure(failure)) throw failure;
      }
    }
  }

  private async compile(): Promise<BuildResult<InMemoryOptions>> {
    const context = await this.context;
    this.awaiting = [];
    return context.rebuild().catch((failure: unknown) => {
      this.awaiting = refusedToRequire(failure);
      if (this.awaiting.length === 0) throw failure;
      return context.rebuild();
    });
  }
}
