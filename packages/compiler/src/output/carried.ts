/** Collects the files of the project that travel with a build. */
import { readFileSync, statSync } from "node:fs";
import path from "node:path";
import type { CarriedManifest } from "@taskflow/sdk/manifest";
import { CARRIED_FOLDER, nameInBuild } from "@taskflow/sdk/project-file";
import { BUILD_CODES } from "../codes.js";
import { diagnose, type Diagnostic, type Span } from "../diagnostics/diagnostic.js";
import { projectPath, spanOf } from "../diagnostics/span.js";
import type { DiskReads } from "../evaluator/types.js";
import { findIncluded, type Inclusion, isEnvFile, SCRIPT_FILE, statOf } from "../project-files.js";
import type { BuildFiles } from "../types.js";
import { YAML_FILE } from "../yaml.js";

/** docs/limits.md states these. */
const MOST_FILES = 20_000;
const MOST_BYTES = 256 * 2 ** 20;

/** All that asks for files to travel. */
export interface Cargo {
  root: string;
  outDir: string;
  inclusion: Inclusion;
  /** The binary files that bundled code opens. */
  assets: readonly string[];
  reads: DiskReads;
}

export interface Carried {
  files: BuildFiles;
  /** Absent if nothing travels. */
  manifest?: CarriedManifest | undefined;
  /** The absolute paths of the files. */
  inputs: string[];
  diagnostics: Diagnostic[];
}

/** Reads the files that travel. `place` gives the place of `include` in the config. */
export function carryFiles({ root, outDir, inclusion, assets, reads }: Cargo, place: () => Span | undefined): Carried {
  const listed = [...reads.listings].flatMap(([folder, entries]) => entries.map(([name]) => path.join(folder, name)));
  const sources = [...listed, ...reads.kinds.keys()].filter((file) => isSource(file));
  const inputs = [...new Set([...inclusion.matched, ...assets, ...reads.contents.keys(), ...sources])].sort();
  const refuse = (message: string, fix: string): Carried => ({
    files: new Map(),
    inputs,
    diagnostics: [diagnose(BUILD_CODES.cannotCarry, { message, span: place(), fix })],
  });
  const positive = inclusion.patterns.filter((pattern) => !pattern.startsWith("!"));
  const idle = positive.find((pattern) => findIncluded(root, [pattern], outDir).length === 0);
  if (idle !== undefined) {
    return refuse(
      `The pattern "${idle}" of \`include\` matches no file.`,
      "Write it from the project's root, or generate the files before the build. A wildcard matches no name that starts with a dot, and nothing in node_modules.",
    );
  }
  const found = inputs.map((file) => ({ file, name: projectPath(root, file), stats: statSync(file) }));
  const secret = found.find(({ file }) => isEnvFile(file));
  if (secret) {
    return refuse(
      `\`include\` matches ${secret.name}, which may hold secrets. A build is copied, and kept in the store.`,
      "Leave it out, and give each machine its own.",
    );
  }
  const bytes = found.reduce((sum, { stats }) => sum + stats.size, 0);
  if (found.length > MOST_FILES || bytes > MOST_BYTES) {
    const largest = found.reduce((most, each) => (each.stats.size > most.stats.size ? each : most));
    return refuse(
      `${found.length} files of ${Math.ceil(bytes / 2 ** 20)} MiB would travel with the build, which holds at most ${MOST_FILES} files of ${MOST_BYTES / 2 ** 20} MiB. The largest is ${largest.name}.`,
      'Leave data and installed packages out, as in include: ["py/**", "!py/venv/**"].',
    );
  }
  const diagnostics = warnOfFilesLeftBehind(root, reads, inputs);
  if (found.length + reads.kinds.size === 0) return { files: new Map(), inputs, diagnostics };
  const byName = <T>(byPath: Iterable<[string, T]>): Record<string, T> =>
    Object.fromEntries(
      [...byPath].sort(([a], [b]) => (a < b ? -1 : 1)).map(([file, value]) => [projectPath(root, file) || ".", value]),
    );
  return {
    files: new Map(
      found.map(({ file, name }) => [
        nameInBuild(CARRIED_FOLDER, name),
        reads.contents.get(file) ?? readFileSync(file),
      ]),
    ),
    inputs,
    manifest: {
      executable: found.filter(({ stats }) => stats.mode & 0o100).map(({ name }) => name),
      folders: positive.flatMap((pattern) => wholeFolder(root, pattern) ?? []),
      listings: byName(reads.listings),
      kinds: byName([...reads.kinds].filter(([file]) => !reads.contents.has(file))),
    },
    diagnostics,
  };
}

/** One warning for each call at a file's top level that reads what a copy of the build would not have. */
function warnOfFilesLeftBehind(root: string, { deferred, listings }: DiskReads, carried: string[]): Diagnostic[] {
  const travelling = new Set([...carried, ...carried.map((file) => path.dirname(file)), ...listings.keys()]);
  const left = new Map([...deferred].filter(([file]) => !travelling.has(file)).map(([file, call]) => [call, file]));
  return [...left].map(([call, file]) => {
    const name = projectPath(root, file) || ".";
    return diagnose(BUILD_CODES.notCarried, {
      message: `This reads ${name}, which the graph does not need and so does not travel with the build. On a machine that lacks it, no task of this file can start.`,
      span: spanOf(root, call),
      fix: `Add it to the config, as in include: [${JSON.stringify(name)}]. If it is a secret, or data that changes, read it inside the task.`,
    });
  });
}

/** The folder that a pattern names whole, as `py`, `py/**` and `py/**\/*` do. The root itself never counts. */
function wholeFolder(root: string, pattern: string): string | undefined {
  const folder = path.resolve(root, pattern.replace(/\/\*\*(?:\/\*)?$/, ""));
  const holdsRoot = `${root}${path.sep}`.startsWith(folder + path.sep);
  return !holdsRoot && statOf(folder)?.isDirectory() ? projectPath(root, folder) : undefined;
}

/** Whether a file that wiring found travels though it was not read. Any other may be data that tasks write. */
function isSource(file: string): boolean {
  const isHidden = path.basename(file).startsWith(".");
  return (SCRIPT_FILE.test(file) || YAML_FILE.test(file)) && !isHidden && statOf(file)?.isFile() === true;
}
