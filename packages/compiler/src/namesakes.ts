/**
 * A new file can take an import over from one that has not changed, as `far.ts` does from `far/index.ts`. Such files
 * share a *stem*: a path without its extension.
 */
import { readdirSync } from "node:fs";
import path from "node:path";

const EXTENSION = /(?:\.d)?\.[cm]?[jt]sx?$/;
const INDEX = `${path.sep}index`;

/** The stems by which an import can name a file. None, unless it is code. */
export function stemsOf(file: string): string[] {
  const stem = file.replace(EXTENSION, "");
  if (stem === file) return [];
  return stem.endsWith(INDEX) ? [stem, path.dirname(stem)] : [stem];
}

/** The stems that a tsconfig's `paths`, whose targets are absolute, tries before each of these. */
export function stemsTriedBefore(stems: readonly string[], paths: Record<string, string[]>): string[] {
  return Object.values(paths).flatMap((targets) => {
    const patterns = targets.map((target) => target.replace(EXTENSION, ""));
    return patterns.slice(1).flatMap((pattern, at) => {
      const [start = "", end = ""] = pattern.split("*");
      const stars = stems
        .filter((stem) => stem.startsWith(start) && stem.endsWith(end))
        .map((stem) => stem.slice(start.length, stem.length - end.length));
      const earlier = stars.flatMap((star) => patterns.slice(0, at + 1).map((each) => each.replace("*", () => star)));
      return earlier.flatMap((stem) => [stem, stem + INDEX]);
    });
  });
}

/** The code files that have one of these stems. It lists each folder once, which costs less than trying each name. */
export function filesWithStems(stems: readonly string[]): string[] {
  const wanted = new Set(stems);
  const folders = new Set(stems.map((stem) => stem.slice(0, stem.lastIndexOf(path.sep) + 1)));
  return [...folders].flatMap((folder) =>
    namesIn(folder)
      .filter((name) => EXTENSION.test(name) && wanted.has(folder + name.replace(EXTENSION, "")))
      .map((name) => folder + name),
  );
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return []; // Nothing can be imported from it either.
  }
}
