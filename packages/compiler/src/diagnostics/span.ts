import path from "node:path";
import type { ts } from "ts-morph";
import type { Span } from "./diagnostic.js";

/** A file's name in manifests and diagnostics: relative to the project, with forward slashes. */
export function projectPath(root: string, file: string): string {
  return path.relative(root, file).replaceAll(path.sep, "/");
}

/** Where a node is, without the comments before it. */
export function spanOf(root: string, node: ts.Node): Span {
  const source = node.getSourceFile();
  return spanIn(root, source, node.getStart(source), node.end);
}

/** The span between two offsets of a file. */
export function spanIn(root: string, source: ts.SourceFile, start: number, end: number): Span {
  const from = source.getLineAndCharacterOfPosition(start);
  const to = source.getLineAndCharacterOfPosition(end);
  return {
    file: projectPath(root, source.fileName),
    line: from.line + 1,
    column: from.character + 1,
    endLine: to.line + 1,
    endColumn: to.character + 1,
  };
}
