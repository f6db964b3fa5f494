/**
 * Decides whether a build is still what its sources would give, without loading the compiler. A build leaves a stamp:
 * the files that it read or looked for, what the DAG patterns matched, and the variables that the config read.
 */
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, realpathSync, renameSync, statSync, writeFileSync } from "node:fs";
import path from "node:path";
import { installationRoot } from "@taskflow/sdk/installation";
import { filesWithStems, stemsOf } from "./namesakes.js";
import { findDagFiles, findIncluded, type Inclusion, isInstalled } from "./project-files.js";
import type { BuildOptions } from "./types.js";

/** How the DAG files were found. */
export interface DagSearch {
  patterns: readonly string[];
  matched: readonly string[];
  /** The files that were built instead of `matched`. */
  named?: readonly string[] | undefined;
}

/** What the config file was made from, and whether it named a database or a broker. */
export interface ConfigInputs {
  files: string[];
  namesServers: boolean;
}

/** What a build depended on. */
export interface BuildInputs {
  /** Absolute. A file that was looked for and not found counts too. */
  files: Set<string>;
  /** Those of `files` that travel with the build, or that wiring looked at. */
  data?: Set<string> | undefined;
  /** Where a new file could take an import over, besides under the names of `files`. */
  stems?: readonly string[] | undefined;
  /** The names of environment variables. */
  variables: Set<string>;
  /** Absent when the config could not be read. */
  search?: DagSearch | undefined;
  inclusion?: Inclusion | undefined;
  config?: ConfigInputs | undefined;
}

/** The state of a build's inputs at the time that it read them. */
export interface Stamp {
  format: number;
  root: string;
  installation: string;
  files: Record<string, string>;
  /** Every file that had one of these is in `files`. */
  stems: string[];
  variables: string[];
  /** A digest, as the values may be secrets. */
  environment: string;
  search?: DagSearch | undefined;
  inclusion?: Inclusion | undefined;
  config?: ConfigInputs | undefined;
}

const STAMP_FORMAT = 2;
const ABSENT = "absent";
const CHANGED_DURING_BUILD = "changed";
/** File times come from a clock that lags `Date.now()` by up to one kernel tick. */
const CLOCK_TICK_MS = 10;

/** Changes whenever the file does. With `since`, a file that changed after that time gets a state that never matches. */
export function fileState(file: string, since = Infinity): string {
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats) return ABSENT;
    const late = stats.ctimeMs >= since - CLOCK_TICK_MS && stats.ctimeMs <= Date.now() + CLOCK_TICK_MS;
    return late ? CHANGED_DURING_BUILD : `${stats.ino}:${stats.size}:${stats.mtimeMs}:${stats.ctimeMs}`;
  } catch {
    return ABSENT; // Out of reach: a folder on its path is a file, or may not be read.
  }
}

/** Whether two of `fileState`'s answers stand for the same content. */
export function isSameState(one: string | undefined, other: string | undefined): boolean {
  return one === other && one !== CHANGED_DURING_BUILD;
}

function digest(variables: readonly string[]): string {
  const values = JSON.stringify(variables.map((name) => process.env[name]));
  return createHash("sha256").update(values).digest("hex");
}

function stemsOfOwn(root: string, files: readonly string[]): string[] {
  return files.filter((file) => !isInstalled(root, file)).flatMap(stemsOf);
}

/** Records the present state of what a build that began at `startedAt` read. */
export function stampInputs(root: string, inputs: BuildInputs, startedAt: number): Stamp {
  const taskflow = ["package.json", "dist/taskflow.js"].map((name) => path.join(installationRoot, name));
  const variables = [...inputs.variables];
  const stems = [...new Set([...stemsOfOwn(root, [...inputs.files]), ...(inputs.stems ?? [])])];
  const files = new Set([...taskflow, ...inputs.files, ...filesWithStems(stems)]);
  return {
    format: STAMP_FORMAT,
    root,
    installation: installationRoot,
    files: Object.fromEntries([...files].map((file) => [file, fileState(file, startedAt)])),
    stems,
    variables,
    environment: digest(variables),
    search: inputs.search,
    inclusion: inputs.inclusion,
    config: inputs.config,
  };
}

/** Whether nothing has changed since the stamp was taken. */
export function stampHolds(stamp: Stamp, { root, outDir }: BuildOptions): boolean {
  const stillMatches = (search: DagSearch | Inclusion | undefined, find: typeof findDagFiles): boolean =>
    !search || find(root, search.patterns, outDir).join("\n") === search.matched.join("\n");
  return (
    stamp.root === root &&
    stamp.installation === installationRoot &&
    Object.entries(stamp.files).every(([file, state]) => fileState(file) === state) &&
    filesWithStems(stamp.stems).every((file) => file in stamp.files) &&
    stamp.environment === digest(stamp.variables) &&
    stillMatches(stamp.search, findDagFiles) &&
    stillMatches(stamp.inclusion, findIncluded)
  );
}

/** As `stampHolds`, for the project's own files alone. Another environment or a reinstalled package is no edit. */
export function sourcesHold(stamp: Stamp, options: BuildOptions): boolean {
  const { root, files, stems, variables } = stamp;
  const own: Stamp = {
    ...stamp,
    installation: installationRoot,
    environment: digest(variables),
    files: Object.fromEntries(Object.entries(files).filter(([file]) => !isInstalled(root, file))),
    stems: stems.filter((stem) => !isInstalled(root, stem)),
  };
  return stampHolds(own, { ...options, root });
}

/** Whether the config file would give what it gave when the stamp was taken. */
export function configHolds({ root, config, files, environment, variables }: Stamp): boolean {
  return (
    config !== undefined &&
    [...config.files, ...filesWithStems(stemsOfOwn(root, config.files))].every(
      (file) => fileState(file) === files[file],
    ) &&
    environment === digest(variables)
  );
}

/** Saves the stamp of the build whose files are `outputs`, so that replacing or deleting one of them is a change too. */
export function saveStamp(stampFile: string, stamp: Stamp, outputs: readonly string[]): void {
  const files = { ...stamp.files, ...Object.fromEntries(outputs.map((file) => [file, fileState(file)])) };
  const draft = `${stampFile}.${process.pid}.draft`;
  mkdirSync(path.dirname(stampFile), { recursive: true });
  writeFileSync(draft, JSON.stringify({ ...stamp, files }));
  renameSync(draft, stampFile);
}

/** The stamp of the last good build, unless there is none or another version of Taskflow wrote it. */
export function readStamp({ stampFile }: BuildOptions): Stamp | undefined {
  try {
    const stamp = stampFile === undefined ? undefined : (JSON.parse(readFileSync(stampFile, "utf8")) as Stamp);
    return stamp?.format === STAMP_FORMAT ? stamp : undefined;
  } catch {
    return undefined;
  }
}

/** Whether `outDir` holds the whole project, as its sources now stand. */
export function isFresh(options: BuildOptions): boolean {
  const stamp = readStamp(options);
  if (!stamp?.search || options.files) return false;
  const isWhole = !stamp.search.named || stamp.search.matched.length === 0;
  const isThere = path.join(options.outDir, "manifest.json") in stamp.files;
  return isWhole && isThere && stampHolds(stamp, { ...options, root: realpathSync(options.root) });
}
