/** Gives each task that has `cache` a hash of all in the build that it depends on. */
import { createHash } from "node:crypto";
import { realpathSync } from "node:fs";
import { isBuiltin } from "node:module";
import type { ClassRef, DagManifest, Fingerprint } from "@taskflow/sdk/manifest";
import type { BundleOutput } from "../bundle/bundler.js";
import { projectPath } from "../diagnostics/span.js";
import type { Extraction } from "../evaluator/types.js";
import type { Carried } from "../output/carried.js";
import { packageNameOf } from "../project-files.js";
import { Tsconfigs } from "../tsconfigs.js";
import { FileHashes, isPython } from "./files.js";
import { ModuleGraph } from "./graph.js";
import type { Module } from "./module.js";
import { Pieces, Reach } from "./reach.js";

export interface Built extends Pick<Extraction, "modules"> {
  root: string;
  configFile: string | undefined;
  bundle: BundleOutput;
  carried: Carried;
}

/** The options of a tsconfig that change what esbuild makes of a file. */
const EMIT_OPTIONS = /^(?:target|experimentalDecorators|useDefineForClassFields|verbatimModuleSyntax|jsx.*)$/;
const STARTS_THREADS = /^(?:(?:node:)?worker_threads|piscina|tinypool)$/;

export function withFingerprints(dags: readonly DagManifest[], built: Built): DagManifest[] {
  const hasher = new Hasher(built, dags);
  return dags.map((dag) => {
    const known = new Map<string, Fingerprint>();
    const tasks = dag.tasks.map((task) => {
      if (!task.options.cache || !("code" in task)) return task;
      const key = `${task.code.class} ${task.code.method}`;
      if (!known.has(key))
        known.set(key, hasher.fingerprint(dag.classes, dag.classes[task.code.class]!, task.code.method));
      return { ...task, fingerprint: known.get(key) };
    });
    return { ...dag, tasks };
  });
}

/** A Python interpreter serves many attempts, and its modules are not analysed. */
const stateOf = ({ state, outside }: Reach): unknown[] => [...state, ...(outside.some(isPython) ? ["python"] : [])];

/** A task's method, or a module's top level. */
type User = string | Module;

class Hasher {
  private readonly pieces: Pieces;
  private readonly files: FileHashes;
  private readonly tsconfigs: Tsconfigs;
  private readonly config: string | undefined;

  /** For each piece of code and each place of state, the methods and the modules' top levels that reach it. */
  private users: Map<unknown, Set<User>> | undefined;

  constructor(
    private readonly built: Built,
    private readonly dags: readonly DagManifest[],
  ) {
    const { root, bundle, carried, configFile } = built;
    this.pieces = new Pieces(new ModuleGraph(root, bundle));
    this.files = new FileHashes(carried, bundle.files);
    this.tsconfigs = new Tsconfigs(root, () => {});
    if (configFile === undefined) return;
    const [reach, module] = [new Reach(this.pieces), this.moduleAt(configFile)];
    reach.addExport(module, "default");
    reach.addEffects([module]);
    this.config = this.hash(reach, bundle.packages);
  }

  /** A worker loads all of a DAG's `classes` before it calls a method of one. */
  fingerprint(classes: readonly ClassRef[], taskClass: ClassRef, method: string): Fingerprint {
    const reach = this.reachOf(taskClass, method);
    reach.addEffects(classes.map((ref) => this.moduleOf(ref)));
    const imported = reach.outside.map(({ from }) => from);
    const names = imported.filter((from) => !isBuiltin(from) && !from.startsWith(".")).map(packageNameOf);
    const packages = [...new Set(names)].filter((name) => name !== "taskflow-ts").sort();
    const state = stateOf(reach);
    const keeps = state.length > 0 ? "anything" : packages.some((name) => name !== "zod") && "environment";
    return {
      code: this.hash(reach, [taskClass.path, method]),
      ...(this.config && { config: this.config }),
      packages,
      ...(keeps && { keeps }),
      ...(state.some((place) => this.isShared(place, reach)) && { sharesState: true }),
      ...(imported.some((from) => STARTS_THREADS.test(from)) && { threads: true }),
      ...([...reach.pieces].some((piece) => piece.usesRoot) && { usesRoot: true }),
    };
  }

  private reachOf(taskClass: ClassRef, method: string): Reach {
    const reach = new Reach(this.pieces);
    reach.addExport(this.moduleOf(taskClass), taskClass.path[0]!, method);
    return reach;
  }

  /** The top levels of the task's own modules are in its hash, and so do not count. */
  private isShared(place: unknown, { loaded }: Reach): boolean {
    const users = [...((this.users ??= this.findUsers()).get(place) ?? [])];
    return users.filter((user) => typeof user === "string" || !loaded.includes(user)).length > 1;
  }

  private findUsers(): Map<unknown, Set<User>> {
    const users = new Map<unknown, Set<User>>();
    const add = (user: User, reach: Reach): void => {
      for (const place of [...stateOf(reach), ...[...reach.pieces].map(({ node }) => node)])
        users.set(place, (users.get(place) ?? new Set<User>()).add(user));
    };
    for (const module of this.pieces.graph.scripts()) {
      const reach = new Reach(this.pieces);
      reach.addOwnEffects(module);
      add(module, reach);
    }
    const seen = new Set<string>();
    for (const { classes, tasks } of this.dags) {
      for (const { code, options } of tasks.filter((task) => "code" in task)) {
        const user = JSON.stringify([classes[code.class], code.method, Boolean(options.cache)]);
        if (seen.size < seen.add(user).size) add(user, this.reachOf(classes[code.class]!, code.method));
      }
    }
    return users;
  }

  private moduleOf({ module }: ClassRef): Module {
    return this.moduleAt(this.built.modules.get(module)!.file);
  }

  private moduleAt(file: string): Module {
    return this.pieces.graph.module(projectPath(this.built.root, realpathSync(file)));
  }

  private hash(reach: Reach, more: unknown): string {
    const hash = createHash("sha256").update(JSON.stringify([more, [...reach.links].sort(), this.files.of(reach)]));
    const byModule = new Map<Module, [position: number, digest: string][]>(reach.loaded.map((module) => [module, []]));
    for (const { loading, node, digest } of reach.pieces) {
      if (!byModule.has(loading.module)) byModule.set(loading.module, []);
      byModule.get(loading.module)!.push([node.pos, digest]);
    }
    for (const [module, pieces] of byModule) {
      const data = reach.wholeModules.has(module) ? this.pieces.graph.data(module) : undefined;
      if (data) hash.update(`${module.name} ${data.length}\n`).update(data);
      if (pieces.length === 0) continue;
      const options = Object.entries(this.tsconfigs.optionsOf(`${this.built.root}/${module.name}`));
      const digests = pieces.sort(([a], [b]) => a - b).map(([, digest]) => digest);
      hash.update(JSON.stringify([module.name, options.filter(([name]) => EMIT_OPTIONS.test(name)), digests]));
    }
    return hash.digest("hex").slice(0, 32);
  }
}
