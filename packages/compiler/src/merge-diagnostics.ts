import type { Diagnostic, Span } from "./diagnostics/diagnostic.js";

/** Whether any of these fails a build. */
export function hasErrors(diagnostics: readonly Diagnostic[]): boolean {
  return diagnostics.some(({ severity }) => severity === "error");
}

/** A longer span is a whole class or method, which may well hold other mistakes. */
const LONGEST_EXPLAINED_LINES = 8;

/**
 * The diagnostics of several tools, given with the most readable first. Where an earlier tool has an error, what a later
 * one says about the same lines is taken for the same mistake, and dropped.
 */
export function mergeDiagnostics(...byTool: (readonly Diagnostic[])[]): Diagnostic[] {
  const explained = new Set<string>();
  return byTool.flatMap((found) => {
    const news = found.filter(({ span }) => !span || !explained.has(`${span.file}:${span.line}`));
    for (const { span, severity } of news) {
      for (const line of span && severity === "error" ? linesOf(span) : []) explained.add(line);
    }
    return news;
  });
}

function linesOf({ file, line, endLine }: Span): string[] {
  const count = endLine - line + 1;
  return Array.from({ length: count > LONGEST_EXPLAINED_LINES ? 1 : count }, (_, index) => `${file}:${line + index}`);
}
