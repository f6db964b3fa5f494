import { renderDiagnostic } from "@taskflow/compiler/diagnostics/render";
import type { BuildResult } from "@taskflow/compiler/types";
import { watchProject } from "@taskflow/compiler/watch";
import { deployOwnBuild } from "@taskflow/server/own-build";
import { readBuild, counted, type Project } from "@taskflow/runtime/api";
import { messageOf } from "@taskflow/sdk/errors";
import { type RunningServer, type ServerOptions, startServer } from "@taskflow/server/server";
import { buildOptions, leftOutWarning, printDiagnostics, restFolder } from "../building.js";
import { note } from "../output.js";
import { withStore } from "../with-store.js";
import { runInForeground } from "./foreground.js";

/** The manifest to serve. While only broken files have changed there is none, so their last good DAGs stay. */
function manifestToServe(result: BuildResult): string | undefined {
  return result.ok ? result.manifestPath : result.rest?.isNew ? result.rest.manifestPath : undefined;
}

async function apply(result: BuildResult, project: Project, server: RunningServer): Promise<void> {
  await printDiagnostics(project, result.diagnostics);
  const errors = result.ok ? null : result.diagnostics.map((each) => renderDiagnostic(each, project)).join("\n\n");
  const manifestPath = manifestToServe(result);
  if (manifestPath === undefined) {
    server.showBuildErrors(errors);
    return note("The build failed. The last good one, if any, stays in use.");
  }
  try {
    await server.deploy(manifestPath);
    server.showBuildErrors(errors);
    if (!result.ok) note(leftOutWarning(result.rest!));
    const { length } = result.ok ? result.manifest.dags : result.rest!.dagIds;
    note(`Built ${counted(length, "DAG")}. Watching for changes.`);
  } catch (error) {
    server.showBuildErrors(messageOf(error));
    note(`The build could not be deployed: ${messageOf(error)}`);
  }
}

export function dev(options: Omit<ServerOptions, "mode">): Promise<void> {
  return withStore(async (store) => {
    const { project } = store;
    let handle!: (result: BuildResult) => void | Promise<void>;
    // The first build comes before the server, so that no request or tick meets an earlier one.
    const firstBuild = new Promise<BuildResult>((resolve) => (handle = resolve));
    const watcher = watchProject({ ...buildOptions(project), restDir: restFolder(project) }, (result) =>
      handle(result),
    );
    try {
      const first = await firstBuild;
      const starting = (async () => {
        const manifestPath = manifestToServe(first);
        if (manifestPath !== undefined) await deployOwnBuild(store, await readBuild(manifestPath), "dev");
        const server = await startServer(store, { ...options, mode: "dev" });
        await apply(first, project, server);
        return server;
      })();
      handle = async (result) => apply(result, project, await starting);
      await runInForeground(await starting);
    } finally {
      await watcher.close();
    }
  });
}
