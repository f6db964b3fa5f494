/** Collects the files of the project that travel with a build. */
import { readFileSync, statSync } from "node:fs";
import path from "node:path";
import type { CarriedManifest } from "@taskflow/sdk/manifest";
import { CARRIED_FOLDER, nameInBuild } from "@taskflow/sdk/project-file";
import { BUILD_CODES } from "../codes.js";
import { diagnose, type Diagnostic, type Span } from "../diagnostics/diagnostic.js";
import { projectPath } from "../diagnostics/span.js";
import { findIncluded, type Inclusion, isEnvFile, statOf } from "../project-files.js";
import type { BuildFiles } from "../types.js";

/** docs/limits.md states these. */
const MOST_FILES = 20_000;
const MOST_BYTES = 256 * 2 ** 20;

export interface Carried {
  files: BuildFiles;
  /** Absent if nothing travels. */
  manifest?: CarriedManifest | undefined;
  diagnostics: Diagnostic[];
}

/** Reads what `include` matched, and the files that the code has `needed`. `place` gives the key's place in the config. */
export function carryFiles(
  root: string,
  outDir: string,
  inclusion: Inclusion,
  needed: readonly string[],
  place: () => Span | undefined,
): Carried {
  const refuse = (message: string, fix: string): Carried => ({
    files: new Map(),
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
  const found = [...new Set([...inclusion.matched, ...needed])]
    .sort()
    .map((file) => ({ file, name: projectPath(root, file), stats: statSync(file) }));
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
  if (found.length === 0) return { files: new Map(), diagnostics: [] };
  return {
    files: new Map(found.map(({ file, name }) => [nameInBuild(CARRIED_FOLDER, name), readFileSync(file)])),
    manifest: {
      executable: found.filter(({ stats }) => stats.mode & 0o100).map(({ name }) => name),
      folders: positive.flatMap((pattern) => wholeFolder(root, pattern) ?? []),
    },
    diagnostics: [],
  };
}

/** The folder that a pattern names whole, as `py`, `py/**` and `py/**\/*` do. The root itself never counts. */
function wholeFolder(root: string, pattern: string): string | undefined {
  const folder = path.resolve(root, pattern.replace(/\/\*\*(?:\/\*)?$/, ""));
  const holdsRoot = `${root}${path.sep}`.startsWith(folder + path.sep);
  return !holdsRoot && statOf(folder)?.isDirectory() ? projectPath(root, folder) : undefined;
}
