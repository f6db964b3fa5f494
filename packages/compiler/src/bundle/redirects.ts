/**
 * Makes the bundle hold the files that wiring reads. Wiring resolves an import as TypeScript does, and esbuild differs in
 * places: it knows neither `moduleSuffixes` nor the source behind a file in `outDir`. A plugin's `onResolve` would cost
 * the file its tsconfig, so such an import is rewritten instead.
 */
import path from "node:path";
import type { BuildFailure, Metafile } from "esbuild";
import { ts } from "ts-morph";
import { projectPath } from "../diagnostics/span.js";
import type { Extraction } from "../evaluator/types.js";
import { isInstalled } from "../project-files.js";

export class Redirects {
  /** The path to write in place of a specifier, by importer and specifier. */
  readonly #paths = new Map<string, Map<string, string>>();

  constructor(
    private readonly root: string,
    private readonly locate: Extraction["locate"],
  ) {}

  /** Redirects the imports that esbuild led to other files than wiring would. Gives whether any of them is new. */
  learnFrom({ inputs }: Metafile): boolean {
    const added = Object.entries(inputs).flatMap(([importer, { imports }]) =>
      imports.map(
        ({ original, path: taken, kind, external }) =>
          original !== undefined && !external && this.#add(importer, original, kind === "require-call", taken),
      ),
    );
    return added.includes(true);
  }

  /** As `learnFrom`, for the imports that esbuild could not resolve. */
  learnFromFailure(failure: unknown): boolean {
    const added = ((failure as Partial<BuildFailure>).errors ?? []).map(({ text, location }) => {
      const specifier = /^Could not resolve "(.*)"$/.exec(text)?.[1];
      return specifier !== undefined && location !== null && this.#add(location.file, specifier, false);
    });
    return added.includes(true);
  }

  /** The text of `file`, with its imports redirected. */
  apply(file: string, text: string): string {
    const paths = this.#paths.get(file);
    if (!paths) return text;
    const edits: ts.StringLiteralLike[] = [];
    const visit = (node: ts.Node): void => {
      if (ts.isStringLiteralLike(node) && paths.has(node.text) && isSpecifier(node)) edits.push(node);
      ts.forEachChild(node, visit);
    };
    visit(ts.createSourceFile(file, text, ts.ScriptTarget.Latest, true));
    return edits.reduceRight(
      (result, node) =>
        result.slice(0, node.getStart()) + JSON.stringify(paths.get(node.text)) + result.slice(node.end),
      text,
    );
  }

  /** `name` and `taken` are esbuild's names for the importer and for the file that it chose. */
  #add(name: string, specifier: string, isRequire: boolean, taken = ""): boolean {
    const importer = path.resolve(this.root, name);
    const isVirtual = [name, taken].some((each) => /^[a-z-]{2,}:/.test(each));
    if (isVirtual || isInstalled(this.root, importer) || this.#paths.get(importer)?.has(specifier)) return false;
    const file = this.locate({ specifier, importer, isRequire });
    const chosen = path.resolve(this.root, taken.replace(/ with \{.*\}$/, ""));
    // `sourcesPlugin` already leads from an `x.js` to the `x.ts` beside it.
    if (!file || file === chosen || file === chosen.replace(/js$/, "ts") || isInstalled(this.root, file)) return false;
    const paths = this.#paths.get(importer) ?? new Map<string, string>();
    this.#paths.set(importer, paths.set(specifier, `./${projectPath(path.dirname(importer), file)}`));
    return true;
  }
}

function isSpecifier({ parent }: ts.StringLiteralLike): boolean {
  if (ts.isCallExpression(parent)) return ["import", "require"].includes(parent.expression.getText());
  return ts.isImportDeclaration(parent) || ts.isExportDeclaration(parent) || ts.isExternalModuleReference(parent);
}
