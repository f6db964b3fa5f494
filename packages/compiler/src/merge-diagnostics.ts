import { BUILD_CODES } from "./codes.js";
import { type Diagnostic, sortDiagnostics, type Span } from "./diagnostics/diagnostic.js";

/** Whether any of these fails a build. */
export function hasErrors(diagnostics: readonly Diagnostic[]): boolean {
  return diagnostics.some(({ severity }) => severity === "error");
}

/** These are about a declaration as a whole, and say nothing of a type error in it. */
const EXPLAIN_NO_OTHER = new Set<string>(
  [BUILD_CODES.policyViolation, BUILD_CODES.policyValue, BUILD_CODES.policyCrashed, BUILD_CODES.resultNotData].map(
    ({ code }) => code,
  ),
);

/**
 * The diagnostics of several tools, given with the most readable first. Where an earlier tool has an error, what a later
 * one says about the same line is taken for the same mistake, and dropped.
 */
export function mergeDiagnostics(byTool: readonly (readonly Diagnostic[])[]): Diagnostic[] {
  const explained = new Set<string>();
  const lineOf = (span: Span | undefined): string => `${span?.file}:${span?.line}`;
  return sortDiagnostics(
    byTool.flatMap((found) => {
      const news = found.filter(({ span }) => !explained.has(lineOf(span)));
      for (const { span, severity, code } of news) {
        if (span && severity === "error" && !EXPLAIN_NO_OTHER.has(code)) explained.add(lineOf(span));
      }
      return news;
    }),
  );
}
