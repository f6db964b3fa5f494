import { readFileSync } from "node:fs";
import path from "node:path";
import { styleText } from "node:util";
import { codeFrameColumns } from "@babel/code-frame";
import { maskCredentials } from "@taskflow/sdk/asset-names";
import type { Diagnostic, Span } from "./diagnostic.js";

const WIDEST = 160;

export interface RenderOptions {
  /** The project's folder, which spans are relative to. */
  root: string;
  /** Whether to use terminal colours. Default: false. */
  color?: boolean;
}

/** A diagnostic as people read it: the place, the message, a code frame, the trail to the cause and the fix. */
export function renderDiagnostic(diagnostic: Diagnostic, { root, color = false }: RenderOptions): string {
  const { code, severity, message, span, trail, fix } = diagnostic;
  const paint = (style: Parameters<typeof styleText>[0], text: string): string =>
    color ? styleText(style, text, { validateStream: false }) : text;
  const label = paint(["bold", severity === "error" ? "red" : "yellow"], `${severity} ${code}`);
  const lines = [`${span ? `${paint("cyan", place(span))} - ` : ""}${label}: ${message}`];
  if (span) lines.push(...frame(root, span, 1, color));
  for (const note of trail) {
    lines.push(`  ${paint("cyan", place(note.span))} - ${note.message}`);
    lines.push(...frame(root, note.span, 0, color).map((line) => `  ${line}`));
  }
  if (fix) lines.push(`  ${paint(["bold", "green"], "Fix:")} ${fix}`);
  return lines.join("\n");
}

function place({ file, line, column }: Span): string {
  return `${file}:${line}:${column}`;
}

/** Underlines the first line of the span only: the rest of a class or a loop would bury the message. */
function frame(root: string, span: Span, context: number, color: boolean): string[] {
  let text: string;
  try {
    text = new TextDecoder().decode(readFileSync(path.resolve(root, span.file)));
  } catch {
    return []; // The file went away since it was read; the place still says enough.
  }
  const lines = text.split(/\r\n|[\n\r\u2028\u2029]/);
  const first = lines[span.line - 1] ?? "";
  const maskedColumn = (column: number): number => {
    const before = first.slice(0, column - 1);
    return column + maskCredentials(before).length - before.length;
  };
  const start = maskedColumn(span.column);
  const end = maskedColumn(span.endLine === span.line ? span.endColumn : first.length + 1);
  // Of very long lines, as in generated JSON, only a window is shown.
  const left = end > WIDEST ? Math.max(0, start - WIDEST / 2) : 0;
  const shown = lines.map((line, index) =>
    Math.abs(index + 1 - span.line) > context ? "" : maskCredentials(line).slice(left, left + WIDEST),
  );
  const at = (column: number): { line: number; column: number } => ({
    line: span.line,
    column: Math.min(column - left, WIDEST + 1),
  });
  const options = { linesAbove: context, linesBelow: context, forceColor: color };
  return codeFrameColumns(shown.join("\n"), { start: at(start), end: at(end) }, options)
    .split("\n")
    .map((each) => `  ${each}`);
}
