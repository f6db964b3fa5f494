import { existsSync } from "node:fs";
import path from "node:path";
import { CONFIG_NAMES } from "@taskflow/sdk/config-names";
import { readEnvFile } from "./env-file.js";

/** Where a project's files are. All paths are absolute. */
export interface Project {
  /** The most connections to PostgreSQL that the store opens. Default: 10. */
  connections?: number | undefined;
  root: string;
  /** The folder of all state: `.taskflow` in the root, or `TASKFLOW_HOME`. */
  home: string;
  configFile: string | undefined;
  /** The `postgres://` URL of the store. Without one it is a SQLite file in `home`. */
  database?: string | undefined;
  /** The URL that carries attempts to remote workers. Without one they run in local processes. */
  broker?: string | undefined;
}

function configIn(folder: string): string | undefined {
  return CONFIG_NAMES.map((name) => path.join(folder, name)).find((file) => existsSync(file));
}

function findRoot(start: string): string {
  for (let folder = start; ; folder = path.dirname(folder)) {
    const has = (name: string): boolean => existsSync(path.join(folder, name));
    if (configIn(folder) || has("dags") || has(".taskflow")) return folder;
    // Another package's DAGs and state are not this one's.
    if (has("package.json") || folder === path.dirname(folder)) return start;
  }
}

/** A build that is named may have been copied anywhere, so a folder above counts only if the build is plainly its own. */
function rootForBuild(cwd: string, manifest: string): string {
  const above = findRoot(cwd);
  const build = path.resolve(manifest.endsWith(".json") ? path.dirname(manifest) : manifest);
  const isOwn =
    build.startsWith(path.join(above, ".taskflow", path.sep)) || (build === cwd && path.dirname(cwd) === above);
  return isOwn ? above : cwd;
}

/**
 * The project around `cwd`: the nearest folder with a config file, `dags/` or `.taskflow/`, or else `cwd` itself.
 * For a command that names a `manifest`, it is `cwd` unless that build is a parent folder's own.
 * Adds its `.env` to the environment, where a variable that is already set wins.
 */
export function findProject(cwd: string = process.cwd(), manifest?: string): Project {
  const root = manifest === undefined ? findRoot(path.resolve(cwd)) : rootForBuild(path.resolve(cwd), manifest);
  const envFile = path.join(root, ".env");
  if (existsSync(envFile)) {
    for (const [name, value] of Object.entries(readEnvFile(envFile))) process.env[name] ??= value;
  }
  const { TASKFLOW_HOME, TASKFLOW_DATABASE_URL, TASKFLOW_BROKER_URL } = process.env;
  return {
    root,
    home: path.resolve(root, TASKFLOW_HOME || ".taskflow"),
    configFile: configIn(root),
    database: TASKFLOW_DATABASE_URL || undefined,
    broker: TASKFLOW_BROKER_URL || undefined,
  };
}
