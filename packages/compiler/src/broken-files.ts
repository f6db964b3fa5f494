import path from "node:path";
import type { Diagnostic } from "./diagnostics/diagnostic.js";
import type { TypeChecker } from "./type-check/type-checker.js";

/**
 * The DAG files that a build's errors come from. An error belongs to the DAG files that it points into, or else to all
 * that import the files it points into. Gives none if some error belongs to no DAG file, as one in the config does.
 */
export async function findBrokenFiles(
  root: string,
  dagFiles: readonly string[],
  diagnostics: readonly Diagnostic[],
  types: TypeChecker,
): Promise<Set<string>> {
  const isDagFile = new Set(dagFiles);
  const broken = new Set<string>();
  const importers = new Map<string, string[]>();
  for (const { span, trail, code } of diagnostics.filter(({ severity }) => severity === "error")) {
    // The notes of a type error lead to declarations, which are not at fault.
    const places = [span, ...(code.startsWith("TF4") ? [] : trail.map((note) => note.span))];
    const files = places.flatMap((place) => (place ? path.resolve(root, place.file) : []));
    let blamed = files.filter((file) => isDagFile.has(file));
    if (blamed.length === 0) {
      const key = files.join("\n");
      if (!importers.has(key)) importers.set(key, await types.ask("importers", files));
      blamed = importers.get(key)!.filter((file) => isDagFile.has(file));
    }
    if (blamed.length === 0) return new Set();
    for (const file of blamed) broken.add(file);
  }
  return broken;
}
