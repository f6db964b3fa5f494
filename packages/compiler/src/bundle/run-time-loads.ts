/**
 * Rewrites the code that loads other code in a way that esbuild cannot follow: an `import()` or `require()` of a
 * computed name, a call of what `createRequire` made, and the entry of a worker thread. Every line stays where it was.
 */
import { existsSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import path from "node:path";
import { escapePath, globSync } from "tinyglobby";
import { ts } from "ts-morph";
import { BUILD_CODES } from "../codes.js";
import { diagnose } from "../diagnostics/diagnostic.js";
import { spanOf } from "../diagnostics/span.js";
import { ownRequireOf } from "../own-require.js";
import { isInstalled, NEVER_DAGS, packageFolder, packageNameOf } from "../project-files.js";
import { BUNDLE_URL, META, STARTS_THREADS } from "./injected-names.js";
import type { SourcesOptions } from "./sources-plugin.js";

const CODE = /\.(?:[cm]?[jt]s|[jt]sx)$/;
const TYPESCRIPT = /\.(?:[cm]?ts|tsx)$/;
const LOADABLE = /\.(?:[cm]?[jt]s|[jt]sx|json|ya?ml)$/;
const OWN_REQUIRE = /\b(?:const|let|var|function)\s+require\b/;
/** The name that a file's own `require` gets, to free that one for esbuild. It is as long. */
const RENAMED_REQUIRE = "$equire";
const NAMES_TYPESCRIPT = /\.[cm]?tsx?["'`]|__filename|import\.meta\.filename|\(import\.meta\.url\)/;

/** The text of `file`, rewritten. */
export function rewriteLoads(file: string, text: string, options: SourcesOptions): string {
  const source = ts.createSourceFile(file, text, ts.ScriptTarget.Latest, true);
  const edits: [node: ts.Node, text: string][] = [];
  const loaders: string[] = [];
  const [hasOwnRequire, startsThreads] = [OWN_REQUIRE.test(text), STARTS_THREADS.test(text)];
  const warn = (node: ts.Node, message: string, fix: string): void => {
    // JavaScript is often generated or compiled, and then nobody can follow the fix.
    if (TYPESCRIPT.test(file))
      options.onWarning(diagnose(BUILD_CODES.notBundled, { message, fix, span: spanOf(options.root, node) }));
  };

  const rewriteLoad = (call: ts.CallExpression, how: "import" | "require", name: ts.Expression): void => {
    const parts = literalParts(name);
    const isRelative = /^\.\.?\//.test(parts[0]!);
    const files = isRelative ? candidates(path.dirname(file), parts, options) : [];
    if (files.length === 0 && (isRelative || parts[0] === "" || namesSources(file, parts[0]!, options))) {
      warn(
        name,
        isRelative
          ? "No file matches this computed name, so the build holds none for it."
          : "The build cannot tell what this computed name loads, so it holds no code for it, and TypeScript will not load.",
        `Start the name with its folder, as in ${how}(\`../plugins/\${name}.js\`), or choose among imports of literal names.`,
      );
    }
    const loader = `$load${loaders.length}`;
    edits.push([call.expression, loader]);
    loaders.push(loaderFunction(loader, how, files));
  };

  const visit = (node: ts.Node): void => {
    if (ts.isCallExpression(node) && node.arguments[0] && !ts.isStringLiteralLike(node.arguments[0])) {
      const callee = node.expression;
      if (callee.kind === ts.SyntaxKind.ImportKeyword) rewriteLoad(node, "import", node.arguments[0]);
      else if (ts.isIdentifier(callee) && callee.text === "require" && !hasOwnRequire)
        rewriteLoad(node, "require", node.arguments[0]);
    }
    const entry = startsThreads ? threadEntry(node, file) : undefined;
    const compiled = entry && options.onThread(entry);
    if (compiled) return void edits.push([node, `new URL(${JSON.stringify(`./${compiled}`)}, ${BUNDLE_URL})`]);
    const { length: earlierEdits } = edits;
    ts.forEachChild(node, visit);
    const argument = ts.isNewExpression(node) && node.expression.getText() === "Worker" && node.arguments?.[0];
    if (startsThreads && argument && edits.length === earlierEdits && NAMES_TYPESCRIPT.test(argument.getText())) {
      warn(
        argument,
        "This thread's entry is TypeScript, and the build cannot tell which file to compile for it.",
        'Name it as in new Worker(new URL("./thread.ts", import.meta.url)).',
      );
    }
  };
  visit(source);

  const names = isInstalled(options.root, file) ? [] : (ownRequireOf(source)?.names ?? []);
  const isRenamed = names[0]?.text === "require";
  for (const name of isRenamed || !hasOwnRequire ? names : []) {
    const argument = ts.isCallExpression(name.parent) ? name.parent.arguments[0] : undefined;
    const parts = argument ? literalParts(argument) : [""];
    const isRelative = /^\.\.?\//.test(parts[0]!);
    if (isRelative && !ts.isStringLiteralLike(argument!))
      rewriteLoad(name.parent as ts.CallExpression, "require", argument!);
    else if (isRelative && canBundle(file, parts[0]!, options)) edits.push([name, "require"]);
    else if (isRenamed) edits.push([name, RENAMED_REQUIRE]);
  }

  let rewritten = text;
  for (const [node, replacement] of edits.sort(([a], [b]) => b.pos - a.pos)) {
    const lineBreaks = node.getText().replaceAll(/[^\n]/g, "");
    const padded = replacement.replace(/\)?$/, (end) => lineBreaks + end).padEnd(node.getWidth());
    rewritten = rewritten.slice(0, node.getStart()) + padded + rewritten.slice(node.end);
  }
  return rewritten + loaders.join("");
}

/** Whether a relative name that `file` requires leads to code or JSON of the project. */
function canBundle(file: string, name: string, options: SourcesOptions): boolean {
  try {
    const found = createRequire(file).resolve(name);
    return LOADABLE.test(found) && !isInstalled(options.root, found);
  } catch {
    return candidates(path.dirname(file), [name], options).length > 0;
  }
}

/** Whether the start of a computed name is an alias or a linked workspace, and so names no installed package. */
function namesSources(file: string, start: string, { root }: SourcesOptions): boolean {
  if (/^(?:#|[@~$]\/)/.test(start)) return true;
  const name = packageNameOf(start);
  if (!/^@?\w[^:]*$/.test(name) || !start.startsWith(`${name}/`) || isBuiltin(name)) return false;
  const folder = packageFolder(path.dirname(file), name);
  return name !== "taskflow-ts" && !(folder && isInstalled(root, folder));
}

/** The literal texts of a template or a concatenation. Something computed stands between each two. */
function literalParts(node: ts.Expression): string[] {
  if (ts.isStringLiteralLike(node)) return [node.text];
  if (ts.isParenthesizedExpression(node) || ts.isAsExpression(node)) return literalParts(node.expression);
  if (ts.isTemplateExpression(node)) return [node.head.text, ...node.templateSpans.map(({ literal }) => literal.text)];
  if (!ts.isBinaryExpression(node) || node.operatorToken.kind !== ts.SyntaxKind.PlusToken) return ["", ""];
  const [left, [first, ...right]] = [literalParts(node.left), literalParts(node.right)];
  return [...left.slice(0, -1), left.at(-1)! + first!, ...right];
}

/** Each name that the parts can make, with the relative path of the file that it means. */
function candidates(folder: string, parts: string[], { onInput }: SourcesOptions): [name: string, file: string][] {
  const prefix = parts[0]!.slice(0, parts[0]!.lastIndexOf("/") + 1);
  const cwd = path.resolve(folder, prefix);
  const start = parts[0]!.slice(prefix.length);
  const patterns = start ? [`${escapePath(start)}*`, `${escapePath(start)}*/**`] : ["**"];
  const entries = globSync(patterns, { cwd, ignore: NEVER_DAGS, onlyFiles: false });
  for (const inner of ["", ...entries.filter((name) => name.endsWith("/"))]) onInput(path.resolve(cwd, inner));
  const fits = new RegExp(`^${parts.map((part) => part.replaceAll(/[^\w/]/g, "\\$&")).join(".*")}$`);
  return entries
    .filter((name) => LOADABLE.test(name))
    .sort()
    .flatMap((name) => {
      const file = prefix + name;
      const stem = file.replace(CODE, "");
      const names = [file, file.replace(/\.([cm]?)tsx?$/, ".$1js"), stem, stem.replace(/\/index$/, "")];
      return [...new Set(names)].filter((each) => fits.test(each)).map((each): [string, string] => [each, file]);
    });
}

/** A function that loads a bundled file by its name, and anything else as the source file would. */
function loaderFunction(loader: string, how: "import" | "require", files: [name: string, file: string][]): string {
  // A later case wins, and `x.ts` sorts after the `x.js` that was compiled from it.
  const cases = [...new Map(files)].map(
    ([name, file]) => `case ${JSON.stringify(name)}: return ${how}(${JSON.stringify(file)});`,
  );
  const otherwise = how === "import" ? `${META}.load(name, options)` : `${META}.require(name)`;
  return `\n;function ${loader}(name, options) { switch (String(name)) { ${cases.join(" ")} } return ${otherwise}; }`;
}

/** The file of code that a node names, if it is `new URL("./thread.ts", import.meta.url)` or `new URL(import.meta.url)`. */
function threadEntry(node: ts.Node, file: string): string | undefined {
  if (!ts.isNewExpression(node) || node.expression.getText() !== "URL") return undefined;
  const [first, second] = node.arguments ?? [];
  if (first?.getText() === "import.meta.url") return /^new Worker\b/.test(node.parent.getText()) ? file : undefined;
  if (!first || !ts.isStringLiteralLike(first) || second?.getText() !== "import.meta.url") return undefined;
  const named = path.resolve(path.dirname(file), first.text);
  return CODE.test(named) ? [named.replace(/js$/, "ts"), named].find((each) => existsSync(each)) : undefined;
}
