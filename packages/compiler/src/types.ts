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
}

/** A build that failed has at least one error and wrote nothing. One that succeeded may have warnings. */
export type BuildResult =
  | { ok: true; manifest: Manifest; manifestPath: string; diagnostics: Diagnostic[] }
  | { ok: false; diagnostics: Diagnostic[] };

/** The files of a build, by their path from the manifest. */
export type BuildFiles = Map<string, string | Uint8Array>;
