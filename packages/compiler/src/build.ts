import { existsSync, realpathSync } from "node:fs";
import path from "node:path";
import { isDeepStrictEqual } from "node:util";
import { CONFIG_NAMES } from "@taskflow/sdk/config-names";
import { findBrokenFiles } from "./broken-files.js";
import { Bundler } from "./bundle/bundler.js";
import { BUILD_CODES } from "./codes.js";
import type { Compiled } from "./compile.js";
import { loadConfig, type LoadedConfig } from "./config/load.js";
import { diagnose, type Diagnostic, sortDiagnostics } from "./diagnostics/diagnostic.js";
import { projectPath } from "./diagnostics/span.js";
import type { Extractor, ExtractorOptions } from "./evaluator/types.js";
import {
  type BuildInputs,
  type DagSearch,
  isSameState,
  readStamp,
  saveStamp,
  type Stamp,
  stampHolds,
  stampInputs,
} from "./freshness.js";
import { LastGood } from "./output/last-good.js";
import { writeBuild } from "./output/write.js";
import {
  DEFAULT_DAG_PATTERNS,
  findDagFiles,
  findIncluded,
  findUp,
  MANIFEST_FILE,
  statOf,
  upwards,
} from "./project-files.js";
import { TypeChecker } from "./type-check/type-checker.js";
import type { BuildOptions, BuildResult, Rest } from "./types.js";

/** Builds a project once. Mistakes in it are diagnostics; a build that has any error writes nothing. */
export async function buildProject(options: BuildOptions): Promise<BuildResult> {
  const builder = new Builder(options, { once: true });
  try {
    return await builder.build();
  } finally {
    await builder.close();
  }
}

/** What stays alive between builds. All of it depends on the files in `stamp`, which say how modules are compiled. */
interface Tools {
  tsconfig: string | undefined;
  stamp: Stamp;
  types: TypeChecker;
  bundler?: Bundler;
  extractor?: Extractor | undefined;
  config?: { loaded: LoadedConfig; stamp: Stamp };
}

/** Builds a project, one build at a time, and does less work on each build after the first. */
export class Builder {
  /** What the last build read, whether or not it succeeded. */
  stamp: Stamp | undefined;
  /** What the last build that was written, whole or not, read. */
  private written: Stamp | undefined;
  private tools: Tools | undefined;
  private readonly lastGood: LastGood;
  readonly options: BuildOptions;

  constructor(
    options: BuildOptions,
    private readonly use: Pick<ExtractorOptions, "once"> = {},
  ) {
    // The tools report files by their real paths.
    this.options = { ...options, root: realpathSync(options.root) };
    this.lastGood = new LastGood(this.options.root);
  }

  async build(): Promise<BuildResult> {
    const { outDir, stampFile } = this.options;
    const startedAt = Date.now();
    const inputs: BuildInputs = { files: new Set(), variables: new Set() };
    const { diagnostics, output } = await this.compile(inputs, startedAt).finally(() => {
      this.stamp = stampInputs(this.options.root, inputs, startedAt);
    });
    if (!output) return { ok: false, diagnostics, rest: await this.buildRest(inputs.search, diagnostics, startedAt) };
    this.written = this.stamp;
    this.lastGood.reset(output);
    await writeBuild(outDir, output.files, () => {
      const written = [...output.files.keys()].map((name) => path.join(outDir, name));
      if (stampFile && this.stamp) saveStamp(stampFile, this.stamp, written);
    });
    return { ok: true, manifest: output.manifest, manifestPath: path.join(outDir, MANIFEST_FILE), diagnostics };
  }

  /** Uses idle time to make the next build quicker. */
  async prepare(): Promise<void> {
    await this.tools?.types.ask("prepare");
  }

  /** Stops the tools. The next build would start them again. */
  async close(): Promise<void> {
    const { tools } = this;
    this.tools = undefined;
    await Promise.all([tools?.types.close(), tools?.bundler?.close()]);
  }

  /** Leaves out broken DAG files until the others build. One that imports a broken file shows only in the next round. */
  private async buildRest(
    search: DagSearch | undefined,
    errors: Diagnostic[],
    startedAt: number,
  ): Promise<Rest | undefined> {
    const { root, restDir } = this.options;
    if (restDir === undefined || !search) return undefined;
    const all = search.named ?? search.matched;
    for (let [files, diagnostics] = [all, errors]; ;) {
      const broken = await findBrokenFiles(root, files, diagnostics, this.tools!.types);
      files = files.filter((file) => !broken.has(file));
      if (broken.size === 0 || files.length === 0) return undefined;
      const inputs: BuildInputs = { files: new Set(), variables: new Set() };
      const { output, diagnostics: remaining } = await this.compile(inputs, startedAt, files);
      diagnostics = remaining;
      if (!output) continue;
      const leftOut = all.filter((file) => !files.includes(file)).map((file) => projectPath(root, file));
      const whole = this.lastGood.complete(output, leftOut);
      await writeBuild(restDir, whole.files);
      const dagIds = whole.manifest.dags.map(({ id }) => id);
      const [before, now] = [this.written, stampInputs(root, inputs, startedAt)];
      const isNew = [...inputs.files].some((file) => !isSameState(now.files[file], before?.files[file]));
      if (isNew) this.written = now;
      return {
        manifestPath: path.join(restDir, MANIFEST_FILE),
        dagIds,
        leftOut,
        keptIds: dagIds.slice(output.manifest.dags.length),
        isNew,
      };
    }
  }

  /** With `chosen`, it builds those DAG files only. */
  private async compile(inputs: BuildInputs, startedAt: number, chosen?: readonly string[]): Promise<Compiled> {
    const { root, outDir } = this.options;
    const tools = await this.startTools(startedAt);
    const configFiles = CONFIG_NAMES.map((name) => path.join(root, name));
    const configFile = configFiles.find((file) => existsSync(file));
    const config = await this.loadConfig(tools, configFile, configFiles, startedAt);
    for (const file of [...Object.keys(tools.stamp.files), ...configFiles, ...config.files]) inputs.files.add(file);
    inputs.variables = config.variables;
    for (const name of Object.keys(config.manifest.buildEnv ?? {})) inputs.variables.add(name);
    if (config.diagnostics.length > 0) return { diagnostics: sortDiagnostics(config.diagnostics) };
    const { database, broker } = config.config;
    inputs.config = { files: [...configFiles, ...config.files], namesServers: Boolean(database || broker) };
    const search = (inputs.search = this.findDags(config));
    const dagFiles = chosen ?? search.named ?? search.matched;
    const patterns = [config.config.include ?? []].flat();
    const inclusion = (inputs.inclusion = { patterns, matched: findIncluded(root, patterns, outDir) });
    for (const file of [...dagFiles, ...inclusion.matched]) inputs.files.add(file);
    const obstacles = checkSearch(root, search);
    if (obstacles.length > 0) return { diagnostics: obstacles };

    const typeReport = tools.types.ask("check", [...dagFiles, ...(configFile ? [configFile] : [])]);
    typeReport.catch(() => undefined); // `compile` awaits it, but only after a while.
    // Loading these takes about as long as the type check, which is why that is under way by now.
    const [{ compile }, { createExtractor }] = await Promise.all([
      import("./compile.js"),
      import("./evaluator/extractor.js"),
    ]);
    const { buildEnv } = config.manifest;
    const extractor = (tools.extractor ??= createExtractor({ root, buildEnv, ...this.use }));
    const bundler = (tools.bundler ??= new Bundler(root, tools.tsconfig));
    const isPartial = (chosen ?? search.named) !== undefined;
    const { types } = tools;
    const compiled = await compile({
      root,
      outDir,
      inclusion,
      configFile,
      config,
      dagFiles,
      isPartial,
      inputs,
      typeReport,
      types,
      extractor,
      bundler,
    });
    for (const file of config.files) inputs.files.add(file); // Policies may have read more.
    // JSON that is neither imported nor data is a package.json, or something that the tsconfig extends.
    const sources = new Set((await typeReport).files);
    const isSetting = (file: string): boolean =>
      file.endsWith(".json") && !sources.has(file) && !inputs.data?.has(file);
    const settings = [...inputs.files].filter(isSetting);
    if (!chosen) tools.stamp = this.stampOf(settings, startedAt);
    return compiled;
  }

  private async startTools(startedAt: number): Promise<Tools> {
    if (this.tools && stampHolds(this.tools.stamp, this.options)) return this.tools;
    await this.close();
    const { root } = this.options;
    const tsconfig = findUp(root, "tsconfig.json");
    const types = new TypeChecker({ root, tsconfig });
    const files = [...upwards(root, "tsconfig.json"), ...upwards(root, "package.json")];
    this.tools = { tsconfig, types, stamp: this.stampOf(files, startedAt) };
    return this.tools;
  }

  /** Runs the config file again only if it, or something that it imports, has changed. */
  private async loadConfig(
    tools: Tools,
    file: string | undefined,
    candidates: string[],
    startedAt: number,
  ): Promise<LoadedConfig> {
    const last = tools.config;
    if (last?.loaded.diagnostics.length === 0 && stampHolds(last.stamp, this.options)) return last.loaded;
    const loaded = await loadConfig(this.options.root, file, tools.tsconfig);
    if (!isDeepStrictEqual(loaded.manifest.buildEnv, last?.loaded.manifest.buildEnv)) tools.extractor = undefined;
    tools.config = { loaded, stamp: this.stampOf([...candidates, ...loaded.files], startedAt) };
    return loaded;
  }

  private stampOf(files: readonly string[], startedAt: number): Stamp {
    return stampInputs(this.options.root, { files: new Set(files), variables: new Set() }, startedAt);
  }

  /** Where the config's patterns match nothing, the files that were last named are the project. */
  private findDags({ config }: LoadedConfig): DagSearch {
    const { root, files, outDir } = this.options;
    const patterns = [config.dags ?? DEFAULT_DAG_PATTERNS].flat();
    const matched = findDagFiles(root, patterns, outDir);
    const named = files ?? (matched.length === 0 ? readStamp(this.options)?.search?.named : undefined);
    const real = named?.map((file) => (existsSync(file) ? realpathSync(file) : file));
    return { patterns, matched, named: real && [...new Set(real)].sort() };
  }
}

function checkSearch(root: string, { patterns, matched, named }: DagSearch): Diagnostic[] {
  const noDags = (message: string, fix: string): Diagnostic => diagnose(BUILD_CODES.noDags, { message, fix });
  if (named) {
    const absent = named.filter((file) => !statOf(file)?.isFile());
    return absent.map((file) =>
      noDags(
        existsSync(file) ? `${file} is a folder.` : `There is no file ${file}.`,
        "Name the DAG files, as in `taskflow build dags/*.ts`, or none for all.",
      ),
    );
  }
  if (matched.length > 0) return [];
  const fix = "Put a DAG there, set `dags` in taskflow.config.ts, or run `taskflow init` for a starter project.";
  return [noDags(`No file in ${root} matches ${patterns.join(" or ")}.`, fix)];
}
