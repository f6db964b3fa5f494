import type { Listing } from "@taskflow/sdk/list-folder";
import type { DagManifest, PathKind } from "@taskflow/sdk/manifest";
import type { ts } from "ts-morph";
import type { Diagnostic } from "../diagnostics/diagnostic.js";
import type { ImportRequest } from "./sources.js";

export interface ExtractorOptions {
  /** The project's folder, absolute. Positions are relative to it. */
  root: string;
  /** The variables that wiring may read, with `null` for one that is not set. Default: none. */
  buildEnv?: Readonly<Record<string, string | null>> | undefined;
  /** Whether it will extract only once, and so should spend nothing on making later calls quick. Default: false. */
  once?: boolean | undefined;
}

/** Reads DAGs from source files without running them. After the first call it does only what changes call for. */
export interface Extractor {
  /** Evaluates these DAG files, given by absolute path. Mistakes in them are diagnostics, never exceptions. */
  extract(files: readonly string[], onTasks?: OnTasks): Promise<Extraction>;
}

/** Hears of the task methods of DAGs that are about to be wired, so that another thread can start on them. */
export type OnTasks = (methods: ts.MethodDeclaration[]) => void;

export interface Extraction {
  /** In order of file, then of export. A DAG with an error is left out. */
  dags: ExtractedDag[];
  /** What the bundle must offer, by `ClassRef.module`. */
  modules: Map<string, ClassModule>;
  /** The absolute path of every source and JSON file that was read, the tsconfig included. */
  files: string[];
  /** The real path of the source file that an import means to wiring, whether or not wiring came to it. */
  locate: (request: ImportRequest) => string | undefined;
  reads: DiskReads;
  /** Those of the packages that were interpreted. Installed ones stay outside the bundle all the same. */
  packageFiles: string[];
  diagnostics: Diagnostic[];
}

/** What wiring has learnt through `node:fs`, by absolute path. */
export interface DiskReads {
  contents: Map<string, Buffer>;
  listings: Map<string, Listing>;
  /** Every path that it named, those above included. */
  kinds: Map<string, PathKind>;
  /** The files and folders that a top level asked to read before the graph needed them, each with its call. */
  deferred: Map<string, ts.Node>;
}

/** A module in which a worker finds classes. */
export interface ClassModule {
  /** Absolute. It is TypeScript or JavaScript source, in the project or in an installed task library. */
  file: string;
  /** Top-level bindings that the file does not export, but that a `ClassRef.path` starts with: `export { local as exported }`. */
  expose: { local: string; exported: string }[];
}

export interface ExtractedDag {
  /** Before policies. */
  manifest: DagManifest;
  declaration: ts.ClassLikeDeclaration;
  /** The `@dag(...)` decorator, or the declaration if `dag(...)` was called on the class as a function. */
  decorator: ts.Decorator | ts.ClassLikeDeclaration;
  /** By task id. */
  tasks: Map<string, TaskSyntax>;
}

export interface TaskSyntax {
  /** Absent for a node with no code. */
  method?: ts.MethodDeclaration | undefined;
  /** The call that made the task: `this.load(rows)`, `this.load.expand(files)`, `empty("done")`. */
  call: ts.CallExpression;
}
