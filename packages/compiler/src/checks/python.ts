/** Checks the calls of `python`, and finds the modules that must travel with the build. */
import { existsSync } from "node:fs";
import path from "node:path";
import { suggest } from "@taskflow/sdk/suggest";
import { escapePath, globSync } from "tinyglobby";
import { ts } from "ts-morph";
import { BUILD_CODES } from "../codes.js";
import type { Compilation } from "../compile.js";
import { diagnose, type Diagnostic } from "../diagnostics/diagnostic.js";
import { projectPath } from "../diagnostics/span.js";
import { literalKey } from "../evaluator/syntax.js";
import { findIncluded, readText, statOf } from "../project-files.js";
import { findOperatorCalls, literalOf } from "./operator-calls.js";
import type { Places } from "./places.js";
import { moduleNames } from "./python-names.js";

/** `included` has what the config's `include` matches, with the Python modules. They become inputs of the build. */
export function collectPython(
  { root, outDir, inclusion, inputs }: Pick<Compilation, "root" | "outDir" | "inclusion" | "inputs">,
  sources: readonly string[],
  places: Places,
): { included: readonly string[]; diagnostics: Diagnostic[] } {
  const diagnostics: Diagnostic[] = [];
  const refuse = (node: ts.Node, message: string, fix: string): void =>
    void diagnostics.push(diagnose(BUILD_CODES.pythonTarget, { message, span: places.of(node), fix }));
  const fromRoot = `Write the path from the project's root, as in "py/forecast.py".`;
  const entries = new Set<string>();
  const take = (name: string): boolean => {
    const file = path.resolve(root, name);
    inputs.files.add(file);
    return statOf(file)?.isFile() === true && Boolean(entries.add(file));
  };

  let computed: ts.Node | undefined;
  for (const { call } of findOperatorCalls(sources, ["python"])) {
    const [file, name] = [literalOption(call, "file"), literalOption(call, "call")];
    if (!file) computed ??= call;
    else if (path.isAbsolute(file.text))
      refuse(file, `"${file.text}" is absolute, so it cannot travel with the build.`, fromRoot);
    else if (!take(file.text)) refuse(file, `There is no Python file "${file.text}".`, fromRoot);
    else if (name) {
      const names = moduleNames(readText(path.resolve(root, file.text)));
      const [first = ""] = name.text.split(".");
      if (!names.mayBind(first))
        refuse(name, `${file.text} has no function "${first}".`, suggest(first, names.defined));
    }
  }
  if (computed) {
    // A path that reaches `python` through a variable or a helper is most often written out somewhere.
    const literals = sources.flatMap(
      (source) => readText(source).match(/(?<=["'`])[^"'`\n/][^"'`\n]*\.py(?=["'`])/g) ?? [],
    );
    for (const name of literals) take(name);
    if (entries.size === 0 && !inclusion.matched.some((file) => file.endsWith(".py"))) {
      const fix = `Write the path as a literal, or add the files to the config, as in include: ["py/**"].`;
      refuse(
        computed,
        "The path of this Python file is computed, so the build cannot tell which file to take along.",
        fix,
      );
    }
  }
  if (entries.size === 0) return { included: inclusion.matched, diagnostics };

  const patterns = [
    ...inclusion.patterns,
    ...[...new Set([...entries].map(topFolder))].flatMap((top) => modulePatterns(root, top)),
  ];
  inputs.inclusion = { patterns, matched: findIncluded(root, patterns, outDir) };
  const included = [...new Set([...inclusion.matched, ...inputs.inclusion.matched, ...entries])].sort();
  for (const file of included) inputs.files.add(file);
  return { included, diagnostics };
}

/** The literal that the call's options give under this name, unless a later spread may replace it. */
function literalOption({ arguments: [options] }: ts.CallExpression, key: string): ts.StringLiteralLike | undefined {
  if (!options || !ts.isObjectLiteralExpression(options)) return undefined;
  const last = options.properties.findLast((each) => !each.name || literalKey(each.name) === key);
  if (last && ts.isShorthandPropertyAssignment(last)) return literalOf(last.name);
  return last && ts.isPropertyAssignment(last) ? literalOf(last.initializer) : undefined;
}

/** The file's folder or, within a package, that of the outermost package. */
function topFolder(file: string): string {
  const isPackage = (folder: string): boolean => existsSync(path.join(folder, "__init__.py"));
  let top = path.dirname(file);
  while (isPackage(top) && top !== path.dirname(top) && isPackage(path.dirname(top))) top = path.dirname(top);
  return top;
}

/** The modules in and below a folder, with uv's lock files, and without virtualenvs. */
function modulePatterns(root: string, top: string): string[] {
  const pattern = (folder: string, rest: string): string =>
    path.posix.join(escapePath(projectPath(root, folder)), rest);
  const environments = globSync(["*/pyvenv.cfg", "*/*/pyvenv.cfg"], {
    cwd: top,
    absolute: true,
    ignore: ["node_modules/**"],
  });
  return [pattern(top, "**/*.{py,py.lock}"), ...environments.map((file) => `!${pattern(path.dirname(file), "**")}`)];
}
