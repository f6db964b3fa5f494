import { setFlagsFromString } from "node:v8";
import { EXTRACTION } from "../diagnostics/catalogue.js";
import { diagnose, sortDiagnostics } from "../diagnostics/diagnostic.js";
import { projectPath } from "../diagnostics/span.js";
import { DagExtraction } from "./dag-extraction.js";
import { Evaluation } from "./evaluation.js";
import { firstOfEachCall } from "./explain.js";
import { Ledger } from "./ledger.js";
import { asStop } from "./machine.js";
import type { Module } from "./modules.js";
import { PackageFiles } from "./packages/files.js";
import { Project } from "./project/project.js";
import { ParsedFiles, Sources } from "./sources.js";
import type { Extraction, Extractor, ExtractorOptions, OnTasks } from "./types.js";

interface Request {
  files: readonly string[];
  onTasks: OnTasks | undefined;
  project: Project;
}

/** An extraction, with what the next one needs of it. */
interface Outcome {
  extraction: Extraction;
  evaluation: Evaluation;
  sources: Sources;
  ledger: Ledger;
}

/** An extractor for one project. Keep it between builds: it evaluates again only what a change can have affected. */
export function createExtractor({ root, once, buildEnv = {} }: ExtractorOptions): Extractor {
  const parsed = new ParsedFiles();
  let packages = new PackageFiles();
  let last: Outcome | undefined;
  return {
    async extract(files, onTasks) {
      const request = { files, onTasks, project: new Project(root, buildEnv) };
      if (packages.hasChanged()) [packages, last] = [new PackageFiles(), undefined];
      const look = (): Sources => new Sources(parsed, root, packages, files);
      const earlier = last;
      last = undefined; // An exception leaves its evaluation half done.
      const after = (before: Outcome | undefined): Outcome =>
        (before && extractAgain(before, look(), request)) ?? extractAll(root, look(), request);
      const work = (): Outcome => {
        let outcome = after(earlier);
        while (request.project.disk.allow(outcome.evaluation.machine)) outcome = after(outcome);
        return outcome;
      };
      last = once ? optimisingLess(work) : work();
      return last.extraction;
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

function extractAll(root: string, sources: Sources, request: Request): Outcome {
  for (;;) {
    const ledger = new Ledger();
    const outcome = extract(() => new Evaluation(root, sources, ledger, request.project), sources, ledger, request)!;
    if (!outcome.evaluation.wantPackages()) return outcome;
  }
}

/** Keeps the modules that no change can have affected. Gives nothing unless that comes to the same as `extractAll`. */
function extractAgain(earlier: Outcome, sources: Sources, request: Request): Outcome | undefined {
  if (earlier.ledger.isSpoilt) return undefined;
  const ledger = new Ledger(sources.unchangedSince(earlier.sources, earlier.ledger.spent));
  if (ledger.kept.size === 0) return undefined;
  const outcome = extract(() => earlier.evaluation.restart(sources, ledger, request.project), sources, ledger, request);
  return !ledger.isBroken && ledger.agreesWith(earlier.ledger) && !outcome?.evaluation.wantPackages()
    ? outcome
    : undefined;
}

function extract(start: () => Evaluation, sources: Sources, ledger: Ledger, request: Request): Outcome | undefined {
  for (;;) {
    const evaluation = start();
    const { machine } = evaluation;
    const { disk, yamlSources } = request.project;
    const loaded = request.files.flatMap((file) => load(file, evaluation) ?? []);
    if (ledger.isBroken) return undefined;
    const shared = evaluation.modules.sharedPackages();
    for (const name of shared) ledger.sharedPackages.add(name);
    // One module has changed another's state, which others may have read already.
    if (machine.heap.stale || shared.length > 0) continue;
    const found = wire(loaded, evaluation, request);
    const failures = firstOfEachCall(machine.failures).flatMap((failure) => yamlSources.explain(failure) ?? []);
    const diagnostics = sortDiagnostics([...evaluation.diagnostics, ...failures]).map((each) =>
      yamlSources.withNotes(each),
    );
    return {
      extraction: {
        ...found,
        files: [...sources.read],
        locate: (each) => sources.locate(each),
        packageFiles: sources.packages.read,
        reads: disk.reads,
        diagnostics,
      },
      evaluation,
      sources,
      ledger,
    };
  }
}

function wire(loaded: Module[], evaluation: Evaluation, { onTasks }: Request): Pick<Extraction, "dags" | "modules"> {
  const { machine } = evaluation;
  try {
    return new DagExtraction(evaluation).run(loaded, onTasks);
  } catch (error) {
    if (!machine.at) throw error;
    machine.heap.ledger.isSpoilt = true;
    machine.fail(asStop(error, machine.at));
    return { dags: [], modules: new Map() };
  }
}

function load(file: string, { modules, machine, diagnostics, root }: Evaluation): Module | undefined {
  try {
    return modules.load(file);
  } catch (error) {
    // Any number of modules may have been left half run.
    machine.heap.ledger.isSpoilt = true;
    if (error instanceof RangeError) {
      const message = `${projectPath(root, file)}, or a file that it imports, nests too deeply to be read.`;
      diagnostics.push(
        diagnose(EXTRACTION.budget, {
          message,
          fix: "Write the nested expression as a loop, or as several statements.",
        }),
      );
    } else if (machine.at && !isSystemError(error)) machine.fail(asStop(error, machine.at));
    else throw error;
    return undefined;
  }
}

/** Whether it comes from the disk, as when a file is deleted while it is read. */
function isSystemError(error: unknown): boolean {
  return error instanceof Error && "syscall" in error;
}
