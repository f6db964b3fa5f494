import { setFlagsFromString } from "node:v8";
import { EXTRACTION } from "../diagnostics/catalogue.js";
import { diagnose, sortDiagnostics } from "../diagnostics/diagnostic.js";
import { projectPath } from "../diagnostics/span.js";
import { DagExtraction } from "./dag-extraction.js";
import { Evaluation } from "./evaluation.js";
import { explain } from "./explain.js";
import type { Changes } from "./heap.js";
import type { Module } from "./modules.js";
import { ParsedFiles, Sources } from "./sources.js";
import type { Extraction, Extractor, ExtractorOptions } from "./types.js";
import { Stop, Thrown } from "./unknown.js";

/** An extractor for one project. Keep it between builds: it parses again only the files that have changed. */
export function createExtractor({ root, tsconfig, once }: ExtractorOptions): Extractor {
  const parsed = new ParsedFiles();
  return {
    async extract(files) {
      const work = (): Extraction => extract(root, new Sources(parsed, root, tsconfig), files);
      return once ? optimisingLess(work) : work();
    },
  };
}

/**
 * In a single build, Node 20's V8 would spend as long optimising the parser and the interpreter as running them, on the core that the type
 * check needs. This has it wait until a function has run six times as much. Later versions do not have the flag.
 */
function optimisingLess<T>(work: () => T): T {
  if (!process.versions.v8.startsWith("11.")) return work();
  const usual = 67_584;
  setFlagsFromString(`--interrupt-budget=${usual * 6}`);
  try {
    return work();
  } finally {
    setFlagsFromString(`--interrupt-budget=${usual}`);
  }
}

function extract(root: string, sources: Sources, files: readonly string[]): Extraction {
  const changes: Changes = new Map();
  for (;;) {
    const evaluation = new Evaluation(root, sources, changes);
    const { machine, diagnostics } = evaluation;
    const loaded = files.flatMap((file) => load(file, evaluation) ?? []);
    // One module has changed another's state, which others may have read already.
    if (machine.heap.stale) continue;
    const found = new DagExtraction(evaluation).run(loaded);
    const failures = machine.failures.flatMap((failure) => explain(failure, root) ?? []);
    return { ...found, files: [...sources.read], diagnostics: sortDiagnostics([...diagnostics, ...failures]) };
  }
}

function load(file: string, { modules, machine, diagnostics, root }: Evaluation): Module | undefined {
  try {
    return modules.load(file);
  } catch (error) {
    if (error instanceof Stop || error instanceof Thrown) machine.fail(error);
    else if (error instanceof RangeError) {
      const message = `${projectPath(root, file)}, or a file that it imports, nests too deeply to be read.`;
      diagnostics.push(
        diagnose(EXTRACTION.budget, {
          message,
          fix: "Write the nested expression as a loop, or as several statements.",
        }),
      );
    } else throw error;
    return undefined;
  }
}
