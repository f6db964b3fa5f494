/** How code finds the project's files that travel with a build. */
import path from "node:path";

/** The folder of a build that holds them. */
export const CARRIED_FOLDER = "files";

/** Where a build keeps a file in one of its folders. `file` is from the project's root, and may lead out of it. */
export function nameInBuild(folder: string, file: string): string {
  return `${folder}/${file.replaceAll(/(?<=^|\/)\.\.(?=\/|$)/g, "_up_")}`;
}

/** The paths, from the project's root, of the project's files among a manifest's `files`. */
export function carriedPaths(files: readonly string[]): string[] {
  return files
    .filter((name) => name.startsWith(`${CARRIED_FOLDER}/`))
    .map((name) => name.slice(CARRIED_FOLDER.length + 1).replaceAll(/(?<=^|\/)_up_(?=\/)/g, ".."));
}

/** As a key in the options of `spawn`, it keeps the arguments as they are, even those that name a file of the build. */
export const VERBATIM: unique symbol = Symbol.for("taskflow.verbatim");

/** How a task process finds the files of its build. */
export interface ProjectFiles {
  /** `projectFile`. */
  locate(file: string): string;
  /** `withProjectFiles`. */
  inScript(script: string, cwd: string, variables: ReadonlyMap<string, string>): string;
}

const PROVIDER = Symbol.for("taskflow.projectFiles");
const shared = globalThis as { [PROVIDER]?: ProjectFiles };

export function provideProjectFiles(files: ProjectFiles): void {
  shared[PROVIDER] = files;
}

/** A shell script that runs in `cwd` with these `variables`, with the build's copy for each carried file that it names. */
export function withProjectFiles(script: string, cwd: string, variables: ReadonlyMap<string, string>): string {
  return shared[PROVIDER]?.inScript(script, path.resolve(cwd), variables) ?? script;
}

/**
 * The absolute path of a file or folder of the project, given from its root. If it travels with the build, this is the
 * copy in the run's own build. Use it for a path that a native library or another program will open.
 */
export function projectFile(file: string): string {
  return shared[PROVIDER]?.locate(file) ?? path.resolve(file);
}
