import { realpathSync } from "node:fs";
import path from "node:path";
import { BUNDLE_ENTRY } from "@taskflow/sdk/bundle";
import { installationRoot } from "@taskflow/sdk/installation";
import type { BuildContext, BuildResult } from "esbuild";
import type { Diagnostic } from "../diagnostics/diagnostic.js";
import type { Extraction } from "../evaluator/types.js";
import { readPackageJson } from "../project-files.js";
import type { BuildFiles } from "../types.js";
import { ENTRY_POINT, entryPlugin, refusedToRequire, ROOT_EXPRESSION } from "./entry-plugin.js";
import { bundleDiagnostics, callEsbuild, esbuildOptions, type InMemoryOptions, inputsOf } from "./esbuild.js";

/** The code that workers load. */
export interface BundleOutput {
  files: BuildFiles;
  /** `Manifest.packages`. */
  packages: Record<string, string>;
  /** The files that it was made from, absolute. */
  inputs: string[];
  diagnostics: Diagnostic[];
}

/** What goes into a bundle. */
export interface BundleRequest extends Pick<Extraction, "modules" | "files"> {
  configFile: string | undefined;
}

/** Bundles a project's task code. It keeps parsed files between calls. */
export class Bundler {
  private request: BundleRequest = { modules: new Map(), files: [], configFile: undefined };
  private awaiting: string[] = [];
  private additions = new Map<string, string>();
  private readonly packageFolders = new Map<string, string>();
  private readonly context: Promise<BuildContext<InMemoryOptions>>;

  constructor(
    private readonly root: string,
    tsconfig: string | undefined,
  ) {
    const shared = esbuildOptions({
      root,
      tsconfig,
      byPath: false,
      rootExpression: ROOT_EXPRESSION,
      isDagCode: (file) => this.request.files.includes(file),
      onPackage: (name, folder) => this.packageFolders.set(name, folder),
      additions: (file) => this.additions.get(file) ?? "",
    });
    this.context = callEsbuild((esbuild) =>
      esbuild.context({
        ...shared,
        entryPoints: [{ in: ENTRY_POINT, out: path.posix.parse(BUNDLE_ENTRY).name }],
        // Each DAG file is a chunk, so loading one runs no other.
        splitting: true,
        chunkNames: "[hash]",
        plugins: [entryPlugin(root, () => ({ ...this.request, awaiting: this.awaiting })), ...shared.plugins],
      }),
    );
  }

  async bundle(request: BundleRequest): Promise<BundleOutput> {
    this.request = request;
    this.packageFolders.clear();
    this.additions = new Map(
      [...request.modules.values()]
        .filter(({ expose }) => expose.length > 0)
        .map(({ file, expose }) => [
          realpathSync(file),
          expose.map(({ local, exported }) => `\n;export { ${local} as ${JSON.stringify(exported)} };`).join(""),
        ]),
    );
    try {
      const { outputFiles, metafile } = await this.compile();
      const folder = path.posix.dirname(BUNDLE_ENTRY);
      const used = [...this.packageFolders].sort(([a], [b]) => (a < b ? -1 : 1));
      const manifests = used.map(([name, at]) => [name, path.join(at, "package.json")] as const);
      return {
        files: new Map(outputFiles.map((file) => [`${folder}/${path.basename(file.path)}`, file.contents])),
        packages: Object.fromEntries(manifests.map(([name, file]) => [name, readPackageJson(file).version ?? "*"])),
        inputs: [
          ...inputsOf(this.root, metafile),
          ...manifests.map(([, file]) => file),
          // An upgrade under pnpm leaves the old folder as it was, and moves this link.
          ...used
            .filter(([, at]) => at !== installationRoot)
            .map(([name]) => path.join(this.root, "node_modules", name, "package.json")),
        ],
        diagnostics: [],
      };
    } catch (error) {
      return { files: new Map(), packages: {}, inputs: [], diagnostics: bundleDiagnostics(error) };
    }
  }

  async close(): Promise<void> {
    await this.context.then(
      (context) => context.dispose(),
      () => undefined, // `bundle` has reported it.
    );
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
