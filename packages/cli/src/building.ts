/** Building on behalf of any command. The compiler loads only when there is something to build. */
import { readFileSync } from "node:fs";
import path from "node:path";
import type { Diagnostic } from "@taskflow/compiler/diagnostics/diagnostic";
import { isFresh, readStamp, sourcesHold } from "@taskflow/compiler/freshness";
import type { BuildOptions, Rest } from "@taskflow/compiler/types";
import { counted, createHome, type Project } from "@taskflow/runtime/api";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { Manifest } from "@taskflow/sdk/manifest";
import { note, plainText } from "./output.js";

/** A build had errors, which have been printed. */
export class BuildFailed extends TaskflowError {
  constructor(readonly diagnostics: readonly Diagnostic[]) {
    const errors = diagnostics.filter(({ severity }) => severity === "error");
    super("failed", `The build failed with ${counted(errors.length, "error")}.`);
  }
}

/** How the whole project is built into its state folder. */
export function buildOptions({ root, home }: Project): BuildOptions {
  return { root, outDir: path.join(home, "build"), stampFile: path.join(home, "build-stamp.json") };
}

/**
 * `taskflow build` writes this file to hand its build to a running `serve`. The commands that build only on their way,
 * such as `run` and `diff`, leave it alone, so that trying an edit does not deploy it.
 */
export function releaseFile({ home }: Project): string {
  return path.join(home, "released");
}

/** Where the DAG files that have no errors are built while others have. */
export function restFolder({ home }: Project): string {
  return path.join(home, "build-rest");
}

/**
 * The path of a manifest that matches the project's sources, after building if there was none. A command that needs only
 * the DAG `dagId` may get a build in `restFolder`, with a warning of the files that it lacks.
 * @throws BuildFailed
 */
export async function ensureBuild(project: Project, dagId?: string): Promise<string> {
  const options = buildOptions(project);
  if (isFresh(options)) return path.join(options.outDir, "manifest.json");
  createHome(project.home);
  const { buildInChild } = await import("@taskflow/compiler/build-in-child");
  const restDir = dagId === undefined ? undefined : restFolder(project);
  const { manifestPath, rest, diagnostics } = await buildInChild({ ...options, restDir });
  await printDiagnostics(project, diagnostics);
  if (manifestPath !== undefined) return manifestPath;
  if (!rest?.dagIds.includes(dagId!)) throw new BuildFailed(diagnostics);
  note(leftOutWarning(rest));
  return rest.manifestPath;
}

/** Whether the sources, as they now stand, are those of this build. That is unknown if they were never built here. */
export function isBuiltAs(project: Project, hash: string | undefined): boolean | undefined {
  const options = buildOptions(project);
  const stamp = readStamp(options);
  if (!stamp) return undefined;
  return (
    sourcesHold(stamp, options) &&
    (JSON.parse(readFileSync(path.join(options.outDir, "manifest.json"), "utf8")) as Manifest).hash === hash
  );
}

export function leftOutWarning({ leftOut, keptIds }: Rest): string {
  const named = leftOut.length > 3 ? counted(leftOut.length, "DAG file") : leftOut.join(", ");
  const kept = keptIds.length > 0 ? ` The last good version of ${counted(keptIds.length, "DAG")} stays in use.` : "";
  return plainText(`Warning: going on without ${named}, because of the errors above.${kept}`);
}

/** More would scroll the first ones out of sight. */
const MOST_PRINTED = 100;

/** Writes diagnostics to stderr, with their code frames. */
export async function printDiagnostics({ root }: Project, diagnostics: readonly Diagnostic[]): Promise<void> {
  if (diagnostics.length === 0) return;
  const { renderDiagnostic } = await import("@taskflow/compiler/diagnostics/render");
  const color = process.stderr.isTTY && process.stderr.hasColors();
  const errorsFirst = diagnostics.toSorted((a, b) => a.severity.localeCompare(b.severity));
  for (const each of errorsFirst.slice(0, MOST_PRINTED)) {
    note(
      `${renderDiagnostic({ ...each, message: plainText(each.message), fix: plainText(each.fix) }, { root, color })}\n`,
    );
  }
  if (diagnostics.length > MOST_PRINTED) {
    note(`And ${diagnostics.length - MOST_PRINTED} more, which \`taskflow build --json\` lists.\n`);
  }
}
