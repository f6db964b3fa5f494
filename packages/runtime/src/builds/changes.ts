import type { Manifest } from "@taskflow/sdk/manifest";
import { diffManifests } from "@taskflow/sdk/manifest-diff";
import { nameInBuild } from "@taskflow/sdk/project-file";
import type { Builds } from "./builds.js";

type BuildReader = Pick<Builds, "manifest" | "plan" | "file">;

/** What differs for a DAG between two builds, in sentences. `presentId` is its id in `to`. The methods that were edited come first. */
export async function buildChanges(
  builds: BuildReader,
  from: string,
  to: string,
  dagId: string,
  presentId: string = dagId,
): Promise<string[]> {
  const [before, after] = await Promise.all([
    sideOf(builds, from, dagId, presentId),
    sideOf(builds, to, presentId, presentId),
  ]);
  const renamed = presentId === dagId ? [] : [`The DAG is now named ${presentId}.`];
  const edited = [...after.code].filter(([id, text]) => (before.code.get(id) ?? text) !== text);
  const changes = diffManifests(before.manifest, after.manifest).map(({ message }) => message);
  return [...renamed, ...edited.map(([id]) => `The code of task ${id} changed.`), ...changes];
}

async function sideOf(
  builds: BuildReader,
  hash: string,
  dagId: string,
  presentId: string,
): Promise<{ manifest: Manifest; code: Map<string, string> }> {
  const { dag } = await builds.plan(hash, dagId);
  const lines = new Map<string, string[]>();
  const code = new Map<string, string>();
  for (const task of dag.tasks) {
    if (!("code" in task) || !task.source) continue;
    const { file, line, endLine = line } = task.source;
    if (!lines.has(file))
      lines.set(file, new TextDecoder().decode(await builds.file(hash, nameInBuild("sources", file))).split("\n"));
    const own = lines.get(file)!.slice(line - 1, endLine);
    code.set(task.id, own.join("\n"));
  }
  return { manifest: { ...(await builds.manifest(hash)), dags: [{ ...dag, id: presentId }] }, code };
}
