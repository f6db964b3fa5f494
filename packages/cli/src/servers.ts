import { readFileSync, realpathSync } from "node:fs";
import { configHolds, readStamp } from "@taskflow/compiler/freshness";
import type { Project } from "@taskflow/runtime/api";
import { BuildFailed, buildOptions, printDiagnostics } from "./building.js";

/**
 * The project with the `database` and `broker` of its config file, where the environment names none. Running the config
 * takes a tenth of a second, so it is not run if it named neither at the last build and has not changed since.
 */
export async function withServers(project: Project): Promise<Project> {
  const { root, configFile, database, broker } = project;
  if (configFile === undefined || (database !== undefined && broker !== undefined)) return project;
  const stamp = readStamp(buildOptions(project));
  const namedServers = stamp?.config?.namesServers;
  if (!namedServers && stamp?.root === realpathSync(root) && configHolds(stamp)) return project;

  const [{ loadConfig }, { callEsbuild }] = await Promise.all([
    import("@taskflow/compiler/config/load"),
    import("@taskflow/compiler/bundle/esbuild"),
  ]);
  const { config, diagnostics } = await loadConfig(root, configFile);
  // Its process would stay for as long as the command does.
  await callEsbuild((esbuild) => esbuild.stop());
  if (diagnostics.length === 0) {
    return {
      ...project,
      database: database ?? (config.database || undefined),
      broker: broker ?? (config.broker || undefined),
    };
  }
  // A broken config must not lock people out of a local store, but a command must not fall back on the wrong one.
  if (!namedServers && !/^(?!\s*\/\/).*\b(database|broker)\b/m.test(readFileSync(configFile, "utf8"))) return project;
  await printDiagnostics(project, diagnostics);
  throw new BuildFailed(diagnostics);
}
