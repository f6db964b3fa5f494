import path from "node:path";

/** Where `{% include name %}` in the file `from` looks: from the project's root, and then beside that file. */
export function includedPaths(name: string, from = ""): string[] {
  const paths = new Set([path.posix.join(".", name), path.posix.join(path.posix.dirname(from), name)]);
  return [...paths].filter((each) => !each.split(/[/\\]/).includes(".."));
}
