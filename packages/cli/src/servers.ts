import { existsSync, readFileSync } from "node:fs";
import path from "node:path";
import type { Project } from "@taskflow/runtime/project";

/**
 * The project with the `database` and `broker` of its config file, where the environment names none. Running the config
 * takes a tenth of a second, so it is run only if it has those words or the last build found those keys.
 */
export async function withServers(project: Project): Promise<Project> {
  const { root, home, configFile, database, broker } = project;
  if (configFile === undefined || (database !== undefined && broker !== undefined)) return project;
  const manifest = path.join(home, "build/manifest.json");
  const mayHave =
    /^(?!\s*\/\/).*\b(database|broker)\b/m.test(readFileSync(configFile, "utf8")) ||
    (existsSync(manifest) && readFileSync(manifest).includes('"servers":'));
  if (!mayHave) return project;

  const [{ loadConfig }, { loadEsbuild }, { BuildFailed, printDiagnostics }] = await Promise.all([
    import("@taskflow/compiler/config/load"),
    import("@taskflow/compiler/bundle/esbuild"),
    import("./building.js"),
  ]);
  const { config, diagnostics } = await loadConfig(root, configFile);
  // Its process would stay for as long as the command does.
  await loadEsbuild().stop();
  if (diagnostics.length === 0)
    return {
      ...project,
      database: database ?? (config.database || undefined),
      broker: broker ?? (config.broker || undefined),
    };
  await printDiagnostics(project, diagnostics);
  throw new BuildFailed(diagnostics);
}
