import path from "node:path";
import { installationRoot } from "@taskflow/sdk/installation";
import {
  type API,
  type Diagnostic,
  JsxEmit,
  ModuleDetectionKind,
  ModuleKind,
  ModuleResolutionKind,
  type RawCompilerOptions,
  ScriptTarget,
} from "typescript/sync";
import { GENERATED_MARK } from "../output/generated-types.js";
import { isModuleFolder, packageFolder, readPackageJson, readText, TYPES_FILE } from "../project-files.js";

/** What a program is made of, besides the DAG files. */
export interface ProgramOptions {
  compilerOptions: RawCompilerOptions;
  /** Declaration files that nothing imports. */
  ambientFiles: string[];
  /** What makes the tsconfig unreadable. */
  errors: readonly Diagnostic[];
}

const WITHOUT_TSCONFIG = {
  compilerOptions: { strict: true, lib: ["esnext"] },
  include: ["*.d.ts", "dags/**/*.d.ts", "src/**/*.d.ts", "types/**/*.d.ts"],
};

/** A build emits nothing with TypeScript, and leaves matters of style to the project's own checks. */
const ALWAYS: RawCompilerOptions = {
  noEmit: true,
  skipLibCheck: true,
  composite: false,
  incremental: false,
  declaration: false,
  isolatedDeclarations: false,
  emitDecoratorMetadata: false,
  noUnusedLocals: false,
  noUnusedParameters: false,
  resolveJsonModule: true,
  allowImportingTsExtensions: true,
  rootDir: undefined,
  target: ScriptTarget.ESNext,
};

/** As the bundler sees modules, whatever the project would emit. */
const BUNDLED: RawCompilerOptions = {
  module: ModuleKind.Preserve,
  moduleResolution: ModuleResolutionKind.Bundler,
  moduleDetection: ModuleDetectionKind.Force,
};

const MISSING_FILE_CODES = new Set([5083, 6053]);
const LAST_SYNTAX_CODE = 1999;

/** The project's compiler options, adapted to how it is really built: by a bundler, with this TypeScript. */
export function programOptions(api: API, root: string, tsconfig: string | undefined): ProgramOptions {
  const parsed = tsconfig
    ? api.parseConfigFile(tsconfig)
    : api.parseJsonConfigFileContent(WITHOUT_TSCONFIG, { configDirectory: root });
  const { baseUrl, pathsBasePath, ...own } = parsed.options as RawCompilerOptions & { pathsBasePath?: string };
  // Only these modes know what a default import of CommonJS gives in an ES module.
  const followsNode = isModuleFolder(root) && (own.module === ModuleKind.NodeNext || own.module === ModuleKind.Node20);
  const nodeTypes = packageFolder(root, "@types/node") ?? packageFolder(installationRoot, "@types/node");
  return {
    compilerOptions: {
      allowJs: true,
      jsx: JsxEmit.ReactJSX,
      strict: strictByDefault(root),
      ...own,
      ...ALWAYS,
      ...(followsNode ? {} : BUNDLED),
      customConditions: [...(own.customConditions ?? []), "taskflow"],
      paths: { ...absolutePaths(own.paths ?? {}, baseUrl, pathsBasePath ?? root), ...providedPaths(root) },
    },
    ambientFiles: [
      ...(nodeTypes ? [path.join(nodeTypes, "index.d.ts")] : []),
      ...parsed.fileNames.filter((file) => /\.d\.[cm]?ts$/.test(file) && !isGenerated(file)),
    ],
    // An option that this version does not know is no fault of a project that was written for another.
    errors: parsed.errors.filter(({ code }) => code <= LAST_SYNTAX_CODE || MISSING_FILE_CODES.has(code)),
  };
}

/** What an earlier build wrote must not decide whether this one passes. */
function isGenerated(file: string): boolean {
  return path.basename(file) === TYPES_FILE && readText(file).startsWith(GENERATED_MARK);
}

/** TypeScript 6 made `strict` the default. */
function strictByDefault(root: string): boolean {
  const folder = packageFolder(root, "typescript");
  return !folder || Number.parseInt(readPackageJson(path.join(folder, "package.json")).version ?? "6") >= 6;
}

type Paths = Record<string, string[]>;

/** TypeScript 7 has dropped `baseUrl`, which `paths` can say too. */
function absolutePaths(paths: Paths, baseUrl: string | undefined, declaredIn: string): Paths {
  const entries = Object.entries({ ...(baseUrl && { "*": ["*"] }), ...paths });
  return Object.fromEntries(
    entries.map(([pattern, targets]) => [pattern, targets.map((each) => path.resolve(baseUrl ?? declaredIn, each))]),
  );
}

/** Tasks run with the running installation, whichever the project has, and with our zod if it has none. */
function providedPaths(root: string): Paths {
  const paths: Paths = {};
  const { exports = {} } = readPackageJson(path.join(installationRoot, "package.json"));
  for (const [subpath, { types }] of Object.entries(exports)) {
    if (types) paths[path.posix.join("taskflow-ts", subpath)] = [path.join(installationRoot, types)];
  }
  const zod = packageFolder(root, "zod") ? undefined : packageFolder(installationRoot, "zod");
  return zod ? { ...paths, zod: [path.join(zod, "index.d.ts")], "zod/*": [path.join(zod, "*")] } : paths;
}
