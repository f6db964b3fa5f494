import type { Diagnostic } from "../diagnostics/diagnostic.js";
import type { Shape } from "@taskflow/sdk/shape";

export interface TypeCheckOptions {
  root: string;
  tsconfig: string | undefined;
}

/** A name in a source file: the absolute path, and the offset after any byte order mark. */
export interface Place {
  file: string;
  offset: number;
}

export interface TypeReport {
  diagnostics: Diagnostic[];
  /** The project's files that were checked or consulted, absolute. */
  files: string[];
  /** Where a new file could take over an import of one of them. */
  stems: string[];
}

/** The questions that a build asks of TypeScript. The answers hold for the sources as the last `check` read them. */
export interface TypeQuestions {
  /** Checks these files and what they import. After the first call, only what a change can have affected. */
  check(files: readonly string[]): TypeReport;
  /** For each method, its awaited result; or `undefined`, where that is plainly data. */
  doubtfulResults(methods: readonly Place[]): (Shape | undefined)[];
  /** For each method, its awaited result. */
  results(methods: readonly Place[]): Shape[];
  /** For each method, what it accepts as its first `count` arguments. Nothing, without `strictNullChecks`. */
  parameters(methods: readonly (Place & { count: number })[]): Shape[][];
  /** For each DAG class, the value of what its `flow` returns. */
  runResults(classes: readonly Place[]): Shape[];
  /** These files, and all that import one of them, directly or not. */
  importers(files: readonly string[]): string[];
  /** Does the work now that makes the next `check` quick. */
  prepare(): void;
  close(): void;
}

/** What crosses to the thread. */
export interface Question {
  method: keyof TypeQuestions;
  argument: unknown;
}
