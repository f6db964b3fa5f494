// Builds dist/: one ES module per file in packages/*/src/entries, their declarations, the manifest's JSON Schema
// and the web app. `node scripts/build.mjs code` builds the named parts only.
import { execFileSync } from "node:child_process";
import { chmod, cp, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "esbuild";
import { glob } from "tinyglobby";
import { directImports, directImportsPlugin } from "./direct-imports.mjs";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const { dependencies, peerDependencies } = JSON.parse(await readFile("package.json", "utf8"));

/** Small libraries on the path of every start, where loading each as a package of its own would double the time. */
const INLINED = ["commander", "devalue", "fastest-levenshtein", "reflect-metadata", "tinyqueue"];
/** What users' DAG files import. Each is built by itself, which gives it fewer and larger chunks. */
const [SDK, OPERATORS] = ["packages/sdk/src/entries/index.ts", "packages/operators/src/entries/operators.ts"];
const COMMAND = "packages/cli/src/entries/taskflow.ts";
/** Leaves the module `name` out of a bundle, which takes it from `file` instead. */
const sharedFile = (name, file) => ({
  name,
  setup: (bundler) => bundler.onResolve({ filter: new RegExp(`^${name}$`) }, () => ({ path: file, external: true })),
});
const commonJs = (entryPoints) => ({
  entryPoints,
  outdir: "dist",
  outExtension: { ".js": ".cjs" },
  format: "cjs",
  define: { "import.meta.url": "moduleUrl" },
  banner: { js: '"use strict"; const moduleUrl = require("node:url").pathToFileURL(__filename).href;' },
});
/**
 * Files that `loadCompiled` loads. Its kept code cannot call `import()`, so each of those becomes a `require`, which
 * still waits until it is reached. An ES module is loaded by `importFile`, which stays outside these files.
 */
const compiled = (entryPoints, ...plugins) => ({
  ...commonJs(entryPoints),
  supported: { "dynamic-import": false },
  plugins: [...plugins, sharedFile("@taskflow/sdk/import-file", "./import-file.cjs"), directImportsPlugin],
});
/**
 * A task's process is one file, `run` and `resume` another, and the short commands a third, as each chunk takes over a
 * millisecond to load.
 */
const SINGLE_FILES = compiled({
  "worker-main": "packages/runtime/src/runners/process/child/main.ts",
  run: "packages/cli/src/running/run.ts",
  "short-actions": "packages/cli/src/short-actions.ts",
});
const LOADERS = commonJs({
  worker: "packages/runtime/src/runners/process/child/start.ts",
  "import-file": "packages/sdk/src/import-file.ts",
});

/** The command line's parser. What it imports later is put in `actions`, to be built as ES modules. */
function parser(actions) {
  const resolve = async (bundler, { kind, path: name, resolveDir }) => {
    if (kind !== "dynamic-import") return undefined;
    const { path: file, external } = await bundler.resolve(name, { kind: "import-statement", resolveDir });
    if (external || name.endsWith("/head-start.js")) return undefined;
    const out = path.relative("packages", file).replace(/\.ts$/, "").replace("/src", "").replaceAll("/", "-");
    actions.set(out, file);
    return { path: `./${out}.js`, namespace: "action" };
  };
  // The import of a module that exports `then` gives what `then` resolves with: here, the action's own module.
  const standIn = ({ path: file }) => ({
    contents: `import { importFile } from "@taskflow/sdk/import-file";
      export const then = (resolve) => resolve(importFile("${file}"));`,
  });
  const setup = (bundler) => {
    bundler.onResolve({ filter: /./ }, (args) => resolve(bundler, args));
    bundler.onLoad({ filter: /./, namespace: "action" }, standIn);
  };
  return compiled({ parser: "packages/cli/src/main.ts" }, { name: "actions", setup });
}

function modules(entryPoints) {
  // Inlined CommonJS requires only Node's own modules.
  const banner = { js: "const require = process.getBuiltinModule;" };
  return { entryPoints, entryNames: "[name]", outdir: "dist", splitting: true, format: "esm", banner };
}

async function code() {
  await Promise.all((await glob(["dist/*.{js,cjs}", "dist/compiled/*"])).map((file) => rm(file)));
  await mkdir("dist", { recursive: true });
  const entries = await glob("packages/*/src/entries/*.ts");
  const bundle = (part) =>
    build({
      plugins: [directImportsPlugin],
      ...part,
      bundle: true,
      platform: "node",
      target: "node20.19",
      external: Object.keys({ ...dependencies, ...peerDependencies }).filter((name) => !INLINED.includes(name)),
      alias: { "ts-morph": "./packages/compiler/src/evaluator/require-ts-morph.ts" },
      logLevel: "warning",
    });
  const others = new Map(
    entries
      .filter((entry) => ![SDK, OPERATORS, COMMAND].includes(entry))
      .map((entry) => [path.parse(entry).name, entry]),
  );
  await bundle(parser(others));
  await bundle(modules([COMMAND]));
  await bundle({ ...modules(Object.fromEntries(others)), entryNames: undefined });
  await bundle(modules([SDK]));
  // The built-in notifiers extend the very class that `taskflow-ts` exports.
  await bundle({ ...modules([OPERATORS]), plugins: [sharedFile("@taskflow/sdk/notifier", "./index.js")] });
  await bundle(SINGLE_FILES);
  await bundle(LOADERS);
  await chmod("dist/taskflow.js", 0o755);
  await rm("dist/python", { recursive: true, force: true });
  await cp("packages/operators/src/python/bridge", "dist/python", { recursive: true });
  const licences = await glob(`node_modules/{${INLINED.join()}}/LICENSE*`);
  const notices = await Promise.all(
    licences.sort().map(async (file) => `${file.split("/")[1]}\n\n${await readFile(file, "utf8")}`),
  );
  await writeFile("dist/NOTICES.txt", notices.join("\n\n"));
}

async function types() {
  await rm("dist/types", { recursive: true, force: true });
  execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "tsconfig.types.json"], {
    stdio: "inherit",
  });
  // The workspaces are not installed with the package, so their imports of each other become relative.
  for (const file of await glob("dist/types/**/*.d.ts")) {
    const up = path.posix.relative(path.posix.dirname(file), "dist/types");
    const text = directImports(await readFile(file, "utf8"));
    await writeFile(file, text.replaceAll(/"@taskflow\/(\w+)\/([\w/-]+)"/g, `"${up}/$1/src/$2.js"`));
  }
  // Whatever imports the package may import YAML, which a build bundles as its data.
  await writeFile("dist/types/yaml.d.ts", 'declare module "*.yaml";\ndeclare module "*.yml";\n');
  const index = "dist/types/sdk/src/entries/index.d.ts";
  await writeFile(index, `/// <reference path="../../../yaml.d.ts" />\n${await readFile(index, "utf8")}`);
  // Node can require these modules, which TypeScript's `node16` mode would not believe of ES modules.
  await writeFile("dist/types/package.json", '{ "type": "commonjs" }\n');
}

async function schema() {
  const outfile = "dist/manifest-schema.mjs";
  const entryPoints = ["packages/sdk/src/manifest.ts"];
  await build({ entryPoints, outfile, bundle: true, format: "esm", external: ["zod"] });
  const [{ z }, { Manifest }] = await Promise.all([import("zod"), import(pathToFileURL(outfile).href)]);
  await writeFile("dist/manifest.schema.json", `${JSON.stringify(z.toJSONSchema(Manifest), null, 2)}\n`);
  await rm(outfile);
}

async function ui() {
  const vite = await import("vite");
  await vite.build({ root: "packages/ui", logLevel: "warn", build: { outDir: "../../dist/ui", emptyOutDir: true } });
}

const parts = { code, types, schema, ui };
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(parts)) await parts[name]();
