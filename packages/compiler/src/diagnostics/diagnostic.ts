import type { SourcePosition } from "@taskflow/sdk/manifest";

/** A stretch of a source file. The path is relative to the project; the end is just past the last character. */
export interface Span extends SourcePosition {
  endLine: number;
  endColumn: number;
}

/** One step on the way from a use to its cause. */
export interface Note {
  message: string;
  span: Span;
}

/** One mistake that a build found. This is also its shape in `--json`. */
export interface Diagnostic {
  /** Stable, such as `TF2001`. docs/diagnostics.md explains each. */
  code: string;
  /** Only errors fail a build. */
  severity: "error" | "warning";
  message: string;
  /** Absent when no place in a file is at fault. */
  span?: Span;
  trail: Note[];
  /** What to write instead. */
  fix: string;
}

/**
 * An entry of a catalogue. The families: TF1 files and declarations, TF2 build-time code, TF3 the graph,
 * TF4 types, TF5 schedules and pools, TF6 policies, TF7 the config file and the bundle.
 */
export interface DiagnosticKind {
  code: `TF${number}`;
  /** The heading of its section in docs/diagnostics.md. */
  title: string;
  /** Default: `"error"`. */
  severity?: Diagnostic["severity"];
}

/** What differs between two diagnostics of one kind. */
export interface DiagnosticDetails {
  message: string;
  span?: Span | undefined;
  trail?: Note[];
  fix: string;
}

/** A diagnostic of this kind. */
export function diagnose(kind: DiagnosticKind, { message, span, trail = [], fix }: DiagnosticDetails): Diagnostic {
  return { code: kind.code, severity: kind.severity ?? "error", message, ...(span && { span }), trail, fix };
}

/** In order of file and place, each once: a loop or a factory meets the same mistake many times. */
export function sortDiagnostics(diagnostics: readonly Diagnostic[]): Diagnostic[] {
  const distinct = new Map(diagnostics.map((each) => [JSON.stringify([each.code, each.span, each.message]), each]));
  return [...distinct.values()].sort(
    ({ span: a }, { span: b }) =>
      (a?.file ?? "").localeCompare(b?.file ?? "", "en") ||
      (a?.line ?? 0) - (b?.line ?? 0) ||
      (a?.column ?? 0) - (b?.column ?? 0),
  );
}
