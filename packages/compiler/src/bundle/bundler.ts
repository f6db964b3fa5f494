import { realpathSync } from "node:fs";
import path from "node:path";
import { BUNDLE_ENTRY } from "@taskflow/sdk/bundle";
import { installationRoot } from "@taskflow/sdk/installation";
import type { BuildContext, Plugin } from "esbuild";
import type { Diagnostic } from "../diagnostics/diagnostic.js";
import { projectPath } from "../diagnostics/span.js";
import type { Extraction } from "../evaluator/types.js";
import { readPackageJson } from "../project-files.js";
import type { BuildFiles } from "../types.js";
import { bundleDiagnostics, esbuildOptions, type InMemoryOptions, inputsOf, loadEsbuild } from "./esbuild.js";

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

const ENTRY = "taskflow:entry";

/** Bundles a project's task code. It keeps parsed files between calls. */
export class Bundler {
  private request: BundleRequest = { modules: new Map(), files: [], configFile: undefined };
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
      rootExpression: "process.cwd()",
      isDagCode: (file) => this.request.files.includes(file),
      onPackage: (name, folder) => this.packageFolders.set(name, folder),
      additions: (file) => this.additions.get(file) ?? "",
    });
    const entry: Plugin = {
      name: "entry",
      setup: (build) => {
        build.onResolve({ filter: /^taskflow:entry$/ }, () => ({ path: "entry", namespace: "taskflow" }));
        build.onLoad({ filter: /.*/, namespace: "taskflow" }, () => ({ contents: this.entry(), resolveDir: root }));
      },
    };
    this.context = loadEsbuild().context({
      ...shared,
      entryPoints: [{ in: ENTRY, out: path.posix.parse(BUNDLE_ENTRY).name }],
      // Each DAG file is a chunk, so loading one runs no other.
      splitting: true,
      chunkNames: "[hash]",
      plugins: [entry, ...shared.plugins],
    });
  }

  async bundle(request: BundleRequest): Promise<BundleOutput> {
    this.request = request;
    this.packageFolders.clear();
    this.additions = new Map(
      [...request.modules.values()].map(({ file, expose }) => [
        realpathSync(file),
        expose.map(({ local, exported }) => `\n;export { ${local} as ${JSON.stringify(exported)} };`).join(""),
      ]),
    );
    try {
      const { outputFiles, metafile } = await (await this.context).rebuild();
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

  /** Implements `Bundle`. */
  private entry(): string {
    const { modules, configFile } = this.request;
    const load = (file: string): string => `import(${JSON.stringify(`./${projectPath(this.root, file)}`)})`;
    const loaders = [...modules].map(([name, { file }]) => `${JSON.stringify(name)}: () => ${load(file)},`).sort();
    return `
      export const modules = { ${loaders.join("\n")} };
      export const config = async () => ${configFile ? `(await ${load(configFile)}).default` : "({})"};
      export const emailNotifier = async (to) => new (await import("taskflow-ts/operators")).EmailNotifier({ to });`;
  }
}
