import { readFile } from "node:fs/promises";
import module from "node:module";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { BUNDLE_ENTRY, type Bundle, DEFER_PACKAGE } from "@taskflow/sdk/bundle";
import type { Config } from "@taskflow/sdk/config";
import { TaskflowError } from "@taskflow/sdk/errors";
import { importFile } from "@taskflow/sdk/import-file";
import type { ClassRef } from "@taskflow/sdk/manifest";
import { whileLoading } from "../../../builds/carried/rewrites.js";
import type { TaskClass } from "@taskflow/sdk/metadata";
import type { Notifier } from "@taskflow/sdk/notifier";
import { nameInBuild } from "@taskflow/sdk/project-file";
import { connectionSecrets } from "@taskflow/sdk/secret-rules";
import type { Catalog } from "../../../builds/catalog.js";
import { planDag, type DagPlan } from "../../../graph/plan.js";
import { runningScope } from "../../../worker/scope.js";
import type { LoadedDag } from "../../../worker/surroundings.js";
import type { Environment } from "./environment.js";

/** Node has these from version 22.10 on. They keep compiled code for the next process, which then starts sooner. */
const { enableCompileCache, flushCompileCache } = module as {
  enableCompileCache?(this: void, folder: string): unknown;
  flushCompileCache?(this: void): void;
};

/** To load a package could use up a timeout that is shorter than this, in milliseconds. */
const SHORT_TIMEOUT = 60_000;

/** The user's code in an unpacked build. Each part loads when it is first needed. */
export class Program {
  private readonly plans = new Map<string, DagPlan>();
  private readonly dags = new Map<string, LoadedDag | Promise<LoadedDag>>();
  private loadedConfig: Promise<Config> | undefined;
  /** The loaders of the packages that wait for their first use. */
  private readonly deferred: (() => unknown)[] = [];

  constructor(
    readonly manifest: Catalog,
    private readonly folder: string,
    private readonly environment: Environment,
    private readonly addSecret: (secret: string) => void,
    /** Node never repeats an import that has failed, so only a new process can load that code. */
    private readonly onLoadFailed: () => void,
  ) {
    enableCompileCache?.(path.join(folder, "compiled"));
    Reflect.set(globalThis, Symbol.for(DEFER_PACKAGE), (load: () => unknown) => this.defer(load));
  }

  plan(dagId: string): DagPlan {
    let plan = this.plans.get(dagId);
    if (plan) return plan;
    const dag = this.manifest.dag(dagId);
    if (!dag) throw new TaskflowError("not_found", `The build ${this.manifest.hash} has no DAG "${dagId}".`);
    this.plans.set(dagId, (plan = planDag(dag)));
    return plan;
  }

  isLoaded(dagId: string): boolean {
    const dag = this.dags.get(dagId);
    return dag !== undefined && !(dag instanceof Promise);
  }

  dag(dagId: string): LoadedDag | Promise<LoadedDag> {
    let dag = this.dags.get(dagId);
    if (!dag) this.dags.set(dagId, (dag = this.load(() => this.loadDag(dagId))));
    return dag;
  }

  config(): Promise<Config> {
    return (this.loadedConfig ??= this.load(() => this.loadConfig()));
  }

  async emailNotifier(to: readonly string[]): Promise<Notifier> {
    return (await this.bundle()).emailNotifier(to);
  }

  async readTemplate(file: string): Promise<string> {
    const name = nameInBuild("templates", path.posix.normalize(file));
    if (this.manifest.files.includes(name))
      return new TextDecoder().decode(await readFile(path.join(this.folder, name)));
    throw new TaskflowError(
      "not_found",
      `The template "${file}" is not part of the build. Name it with a literal path from the project's root, and build again.`,
    );
  }

  /** Gives a loader that acts as the package's import would have, whichever task is the first to call it. */
  private defer(load: () => unknown): () => unknown {
    // What a package reads as it loads must count for every cached task, and not only for the first to use it.
    if (this.manifest.usesCache) return (load(), load);
    const atImport = this.environment.snapshot();
    let loaded: unknown;
    const loadOnce = (): unknown => (loaded ??= this.environment.within(atImport, load));
    this.deferred.push(loadOnce);
    return () => {
      try {
        return loadOnce();
      } catch (thrown) {
        // No task could have caught a failed import, so a `catch` that is meant for the package's calls must not hide it.
        runningScope()?.abandon(thrown, "while an imported package loaded");
        throw thrown;
      }
    };
  }

  private async load<T>(work: () => Promise<T>): Promise<T> {
    const { environment } = this;
    try {
      if (!this.manifest.usesCache) return await environment.keeping(work);
      await environment.watchReads();
      return await environment.readWatch!.duringLoad(() => environment.keeping(work));
    } catch (error) {
      this.onLoadFailed();
      throw error;
    }
  }

  private bundle(): Promise<Bundle> {
    return importFile(pathToFileURL(path.join(this.folder, BUNDLE_ENTRY)).href) as Promise<Bundle>;
  }

  private async loadConfig(): Promise<Config> {
    const config = await whileLoading(async () => (await this.bundle()).config());
    const smtp = typeof config.smtp === "string" ? { url: config.smtp } : config.smtp;
    const secrets = [smtp?.url, config.database, config.broker].flatMap((url) => (url ? connectionSecrets(url) : []));
    for (const secret of [...secrets, smtp?.password ?? ""]) this.addSecret(secret);
    return config;
  }

  private async loadDag(dagId: string): Promise<LoadedDag> {
    const plan = this.plan(dagId);
    const classes = [];
    for (const ref of plan.dag.classes) classes.push(await this.loadClass(ref));
    const isHurried = plan.dag.tasks.some(({ options }) => (options.timeout ?? Infinity) < SHORT_TIMEOUT);
    if (isHurried || this.manifest.config.instancePolicy) for (const load of this.deferred.splice(0)) load();
    const dag = { plan, classes };
    this.dags.set(dagId, dag);
    // Node would write it on exit, and this process is killed.
    flushCompileCache?.();
    return dag;
  }

  private async loadClass({ module, path: steps }: ClassRef): Promise<TaskClass> {
    let found: unknown = await whileLoading(async () => (await this.bundle()).modules[module]?.());
    for (const step of steps) found = (found as Record<string, unknown> | undefined)?.[step];
    if (typeof found === "function") return found as TaskClass;
    throw new TaskflowError(
      "failed",
      `The build found a class at ${steps.join(".")} in ${module}, and there is none now that the file has run. ` +
        "What a DAG file exports must not depend on where it runs.",
    );
  }
}
