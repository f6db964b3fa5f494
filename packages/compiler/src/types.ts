import type { Manifest } from "@taskflow/sdk/manifest";
import type { Diagnostic } from "./diagnostics/diagnostic.js";

/** What to build, and where to. All paths are absolute. */
export interface BuildOptions {
  /** The project's folder. */
  root: string;
  /** The folder that gets `manifest.json` and its files. */
  outDir: string;
  /** The DAG files. Default: those that the config's `dags` matches. */
  files?: readonly string[] | undefined;
  /** Where to record what a good build read, for `isFresh`. Default: nowhere. */
  stampFile?: string | undefined;
  /** Where to build the other DAG files if some have errors. Default: they are not built. */
  restDir?: string | undefined;
}

/** The build, in `restDir`, of the DAG files that have no errors. */
export interface Rest {
  manifestPath: string;
  dagIds: string[];
  /** The DAG files that it was not made from, from the project's root. */
  leftOut: string[];
  /** The DAGs of those files that it holds as an earlier build of the same builder had them. */
  keptIds: string[];
  /** Whether any file that it was made from has changed since the last build that this builder wrote. */
  isNew: boolean;
}

/** A build that failed has at least one error and wrote nothing to `outDir`. One that succeeded may have warnings. */
export type BuildResult =
  | { ok: true; manifest: Manifest; manifestPath: string; diagnostics: Diagnostic[] }
  | { ok: false; diagnostics: Diagnostic[]; rest?: Rest | undefined };

/** The files of a build, by their path from the manifest. */
export type BuildFiles = Map<string, string | Uint8Array>;

export interface BuildOutput {
  manifest: Manifest;
  files: BuildFiles;
}
