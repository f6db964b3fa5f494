import { ts } from "ts-morph";
import type { Bundler } from "./bundle/bundler.js";
import { type CheckContext, checkManifests } from "./checks/manifest-checks.js";
import { withOutsideJobs } from "./checks/outside-jobs.js";
import { placeOf, Places } from "./checks/places.js";
import { collectPython } from "./checks/python.js";
import { checkStandInPaths } from "./checks/stand-in-paths.js";
import { collectTemplates } from "./checks/templates.js";
import { askOfResults, checkInputs, checkResults } from "./checks/type-checks.js";
import { BUILD_CODES } from "./codes.js";
import { keySpan } from "./config/key-span.js";
import type { LoadedConfig } from "./config/load.js";
import { applyPolicies } from "./config/policies.js";
import { diagnose, type Diagnostic, sortDiagnostics } from "./diagnostics/diagnostic.js";
import type { ExtractedDag, Extractor } from "./evaluator/types.js";
import type { BuildInputs } from "./freshness.js";
import { hasErrors, mergeDiagnostics } from "./merge-diagnostics.js";
import { assembleManifest, manifestText } from "./output/assemble.js";
import { carryFiles } from "./output/carried.js";
import { withTypes } from "./output/dag-types.js";
import { generateTypes } from "./output/generated-types.js";
import { type Inclusion, MANIFEST_FILE, TYPES_FILE } from "./project-files.js";
import { tsconfigInputs } from "./tsconfigs.js";
import type { TypeChecker } from "./type-check/type-checker.js";
import type { TypeReport } from "./type-check/types.js";
import type { BuildFiles, BuildOutput } from "./types.js";

/** A build whose config is loaded, whose DAG files are known and whose type check has begun. */
export interface Compilation {
  root: string;
  outDir: string;
  inclusion: Inclusion;
  configFile: string | undefined;
  config: LoadedConfig;
  dagFiles: readonly string[];
  /** Whether the DAG files were named, and so may not be all that the project has. */
  isPartial: boolean;
  /** Gains each file that is read. */
  inputs: BuildInputs;
  typeReport: Promise<TypeReport>;
  types: TypeChecker;
  extractor: Extractor;
  bundler: Bundler;
}

export interface Compiled {
  diagnostics: Diagnostic[];
  /** Absent after an error. */
  output?: BuildOutput;
}

/** Turns sources into the files of a build. Every stage runs even after errors, so that one pass finds them all. */
export async function compile(compilation: Compilation): Promise<Compiled> {
  const { root, configFile, config, inputs, types } = compilation;
  const places = new Places(root);
  const extraction = await compilation.extractor.extract(compilation.dagFiles, (methods) => {
    // The checker remembers its answers, and `checkResults` asks again.
    askOfResults(methods, types).catch(() => undefined);
  });
  const { dags, diagnostics: violations } = await applyPolicies(extraction.dags, config, places);
  const missing = hasErrors(extraction.diagnostics) ? "errors" : compilation.isPartial ? "chosen files" : "none";
  const context: CheckContext = { dags, config: config.manifest, places, missing };

  const bundling = compilation.bundler.bundle({ ...extraction, configFile });
  const [bundle, templates, typeReport, resultErrors, inputErrors, manifests, runResults] = await Promise.all([
    bundling,
    bundling.then((bundled) => collectTemplates(root, bundled.sources, context, config.config.templates)),
    compilation.typeReport,
    checkResults(dags, types, places),
    checkInputs(dags, types, places),
    withTypes(dags, types),
    types.ask(
      "runResults",
      dags.map((dag) => placeOf(classKeyword(dag))),
    ),
  ]);
  const sources = [...extraction.files, ...bundle.sources, ...typeReport.files];
  const others = [...tsconfigInputs(root, sources), ...bundle.inputs, ...templates.inputs];
  for (const file of [...sources, ...others, ...extraction.packageFiles]) inputs.files.add(file);
  inputs.stems = typeReport.stems;

  const python = collectPython(compilation, bundle.sources, places);
  const { outDir } = compilation;
  const inclusion = { ...compilation.inclusion, matched: python.included };
  const carried = carryFiles({ root, outDir, inclusion, assets: bundle.assets, reads: extraction.reads }, () =>
    configFile === undefined ? undefined : keySpan(root, configFile, ["include"]),
  );
  inputs.data = new Set([...carried.inputs, ...extraction.reads.kinds.keys()]);
  for (const file of inputs.data) inputs.files.add(file);

  const wiringErrors = [...extraction.diagnostics, ...checkManifests(context), ...checkStandInPaths(context)];
  const diagnostics = sortDiagnostics([
    ...mergeDiagnostics(wiringErrors, typeReport.diagnostics, bundle.diagnostics),
    ...[violations, carried.diagnostics, python.diagnostics, templates.diagnostics, resultErrors, inputErrors].flat(),
    ...(dags.length === 0 && missing !== "errors" ? [noDags(compilation.dagFiles.length)] : []),
  ]);
  if (hasErrors(diagnostics)) return { diagnostics };

  const files: BuildFiles = new Map([...bundle.files, ...templates.files, ...carried.files]);
  const hashed = manifests.some(({ tasks }) => tasks.some(({ options }) => options.cache))
    ? (await import("./cache/fingerprints.js")).withFingerprints(manifests, {
        root,
        configFile,
        modules: extraction.modules,
        bundle,
        carried,
      })
    : manifests;
  const manifest = assembleManifest(
    root,
    {
      config: withOutsideJobs(config.manifest, bundle.sources),
      ...bundle.packages,
      carried: carried.manifest,
      dags: hashed,
    },
    files,
  );
  files.set(TYPES_FILE, generateTypes(manifests, runResults));
  files.set(MANIFEST_FILE, manifestText(manifest));
  return { diagnostics, output: { manifest, files } };
}

/** Where the type checker finds a class, which need not have a name. */
function classKeyword({ declaration }: ExtractedDag): ts.Node {
  return (
    declaration.name ?? declaration.getChildren().find(({ kind }) => kind === ts.SyntaxKind.ClassKeyword) ?? declaration
  );
}

function noDags(fileCount: number): Diagnostic {
  return diagnose(BUILD_CODES.noDags, {
    message: fileCount === 1 ? "The DAG file exports no DAG." : `None of the ${fileCount} DAG files exports a DAG.`,
    fix: "Export a class that has the @dag() decorator.",
  });
}
