import { writeFileSync } from "node:fs";
import path from "node:path";
import { buildProject } from "@taskflow/compiler/build";
import type { BuildOptions, BuildResult } from "@taskflow/compiler/types";
import { watchProject } from "@taskflow/compiler/watch";
import { counted, createHome, findProject, type Project } from "@taskflow/runtime/api";
import type { JsonOption } from "../arguments.js";
import { BuildFailed, buildOptions, printDiagnostics, releaseFile } from "../building.js";
import { note, paint, print, printJson } from "../output.js";

export interface BuildFlags extends JsonOption {
  out?: string;
  watch?: boolean;
}

/** `taskflow build`. */
export async function build(files: readonly string[], { out, watch, json }: BuildFlags): Promise<void> {
  const project = findProject();
  const options: BuildOptions = {
    ...(out === undefined ? buildOptions(project) : { root: project.root, outDir: path.resolve(out) }),
    files: files.length > 0 ? files.map((file) => path.resolve(file)) : undefined,
  };
  if (options.outDir.startsWith(project.home + path.sep)) createHome(project.home);
  if (watch) return watchUntilStopped(project, options, json);
  const result = await buildProject(options);
  release(project, options, result);
  await printDiagnostics(project, result.diagnostics);
  if (json) printJson(documentOf(result));
  if (!result.ok) throw new BuildFailed(result.diagnostics);
  if (!json) print(summaryOf(result));
}

/** A build of chosen files is not handed to a server, which would stop the schedules of all other files. */
function release(project: Project, { files, outDir }: BuildOptions, result: BuildResult): void {
  if (result.ok && !files && outDir === buildOptions(project).outDir) {
    writeFileSync(releaseFile(project), result.manifest.hash);
  }
}

async function watchUntilStopped(project: Project, options: BuildOptions, json: boolean | undefined): Promise<void> {
  const stopped = new Promise((resolve) => process.once("SIGINT", resolve).once("SIGTERM", resolve));
  const watcher = watchProject(options, async (result) => {
    release(project, options, result);
    await printDiagnostics(project, result.diagnostics);
    if (json) print(JSON.stringify(documentOf(result)));
    else if (result.ok) print(summaryOf(result));
    else note(`${new BuildFailed(result.diagnostics).message} Any earlier build is still in place.`);
    note(paint("dim", "Watching for changes. Ctrl-C stops.", process.stderr));
  });
  await stopped;
  await watcher.close();
}

function documentOf(result: BuildResult): object {
  const { ok, diagnostics } = result;
  if (!result.ok) return { ok, diagnostics };
  const dags = result.manifest.dags.map(({ id, tasks }) => ({ id, tasks: tasks.length }));
  return { ok, manifest: result.manifestPath, hash: result.manifest.hash, dags, diagnostics };
}

function summaryOf({ manifest, manifestPath, diagnostics }: BuildResult & { ok: true }): string {
  const tasks = manifest.dags.reduce((sum, dag) => sum + dag.tasks.length, 0);
  const warnings = diagnostics.length > 0 ? `, with ${counted(diagnostics.length, "warning")}` : "";
  const nearby = path.relative(process.cwd(), manifestPath);
  const where = nearby.startsWith("..") ? manifestPath : nearby;
  return `${paint("green", "Built")} ${counted(manifest.dags.length, "DAG")} and ${counted(tasks, "task")}${warnings}: ${where}`;
}
