// Replaces each import of the runtime's api.ts by imports of the modules that have its names. esbuild would otherwise
// load all that any command uses of api.ts with every command, and users' compilers would read all of its declarations.
import { readFileSync } from "node:fs";

const API = new URL("../packages/runtime/src/api.ts", import.meta.url);
const RE_EXPORT = /\{([^{}]*)\} from "\.\/(.+)\.js"/g;
const IMPORT = /^((?:import|export)(?: type)?) \{([^{}]*)\} from "@taskflow\/runtime\/api";/gm;
const INFERRED_TYPE = /import\("@taskflow\/runtime\/api"\)\.(\w+)/g;

const specifiers = (list) => list.match(/\w(?:[^,\n]*\w)?/g) ?? [];
const nameOf = (specifier) => specifier.match(/^(?:type )?(\w+)/)[1];

const modules = new Map();
for (const [, list, module] of readFileSync(API, "utf8").matchAll(RE_EXPORT)) {
  for (const specifier of specifiers(list)) modules.set(nameOf(specifier), module);
}

const pathOf = (specifier) => `"@taskflow/runtime/${modules.get(nameOf(specifier)) ?? "queries/shapes/index"}"`;

function directImport(keyword, specifier) {
  // `import { type Name }` would load the module.
  const start = specifier.startsWith("type ") ? `${keyword} type` : keyword;
  return `${start} { ${specifier.replace(/^type /, "")} } from ${pathOf(specifier)};`;
}

/** Takes and gives the text of a source or declaration file. */
export function directImports(text) {
  return text
    .replaceAll(IMPORT, (_, keyword, list) =>
      specifiers(list)
        .map((each) => directImport(keyword, each))
        .join(" "),
    )
    .replaceAll(INFERRED_TYPE, (_, name) => `import(${pathOf(name)}).${name}`);
}

/** `directImports` for esbuild. */
export const directImportsPlugin = {
  name: "direct-imports",
  setup(build) {
    build.onLoad({ filter: /packages[\\/](cli|server)[\\/]src[\\/].*\.ts$/ }, ({ path }) => ({
      contents: directImports(readFileSync(path, "utf8")),
      loader: "ts",
    }));
  },
};
