/** Decides which of the files that travel with a build a task could open. Templates are tracked when they are read. */
import { createHash } from "node:crypto";
import path from "node:path";
import { ts } from "ts-morph";
import type { Carried } from "../output/carried.js";
import type { BuildFiles } from "../types.js";
import type { Imported } from "./module.js";
import type { Piece } from "./piece.js";
import type { Reach } from "./reach.js";

const OPENS_NOTHING = /^(?:zod|(?:node:)?(?:assert|buffer|crypto|events|os|path|stream|timers|url|util|zlib))(?:\/|$)/;
const HARMLESS_OPERATOR = /^(?:template|http|\w+Error|\w+Notifier)$/;
/** With these, Python can run a module without naming it. */
const FINDS_MODULES =
  /importlib|__import__|runpy|pkgutil|pickle|joblib|subprocess|\b(?:exec|eval|system)\s*\(|import\s+\*/;

export const isPython = ({ from, name }: Imported): boolean => from === "taskflow-ts/operators" && name === "python";

const isSql = ({ from, name }: Imported): boolean => from === "taskflow-ts/operators" && name === "sql";

function opensFiles({ from, name }: Imported): boolean {
  if (from === "taskflow-ts") return name === "projectFile" || name === "secretsFolder" || name === "*";
  return from === "taskflow-ts/operators" ? !HARMLESS_OPERATOR.test(name) : !OPENS_NOTHING.test(from);
}

export class FileHashes {
  /** The carried files, and the code of threads. */
  private readonly files: BuildFiles;
  private readonly digests = new Map<string, string>();

  constructor(
    private readonly carried: Carried,
    bundled: BuildFiles,
  ) {
    this.files = new Map([...carried.files, ...[...bundled].filter(([name]) => /^bundle\/thread-.*\.mjs$/.test(name))]);
  }

  /** What stands for the files in the hash of this code. */
  of({ outside, pieces }: Reach): unknown {
    const openers = outside.filter(opensFiles);
    const isOpaque = [...pieces].some((piece) => piece.opensFiles || piece.isDynamic);
    if (openers.length === 0 && !isOpaque) return [];
    let names = [...this.files.keys()];
    // `sql` gets a script only as a template, but a query may read a file of data.
    if (!isOpaque && openers.every(isSql)) names = names.filter((name) => !/\.(?:sql|py|sh)$/.test(name));
    else if (!isOpaque && openers.every((each) => isPython(each) || isSql(each))) {
      const unused = this.unusedModules([...pieces]);
      names = names.filter((name) => !unused.has(name));
    }
    return [this.carried.manifest, names.map((name) => [name, this.digest(name)])];
  }

  private digest(name: string): string {
    if (!this.digests.has(name))
      this.digests.set(name, createHash("sha256").update(this.files.get(name)!).digest("hex"));
    return this.digests.get(name)!;
  }

  /** The Python modules whose name is not written in this code, nor in any module whose name is. */
  private unusedModules(pieces: readonly Piece[]): Set<string> {
    const unused = new Set([...this.files.keys()].filter((name) => name.endsWith(".py")));
    const named = pieces.flatMap(pythonFiles);
    if (named.length === 0 || named.includes(undefined)) return new Set();
    const texts = [`__init__ ${named.join(" ")}`];
    for (const text of texts) {
      if (FINDS_MODULES.test(text)) return new Set();
      for (const name of [...unused].filter((each) => text.includes(path.posix.basename(each, ".py")))) {
        unused.delete(name);
        texts.push(Buffer.from(this.files.get(name)!).toString());
      }
    }
    return unused;
  }
}

/** For each use of `python` in a piece, the text of its call, or `undefined` unless it names its file by a literal. */
function pythonFiles({ loading, identifiers }: Piece): (string | undefined)[] {
  return identifiers.flatMap(([node]) => {
    const outside = loading.outsideOf(node);
    if (!outside || !isPython(outside)) return [];
    const [options] = ts.isCallExpression(node.parent) ? node.parent.arguments : [];
    const fields = options && ts.isObjectLiteralExpression(options) ? options.properties : undefined;
    const file = fields?.findLast(({ name }) => !name || /file|\[/.test(name.getText()));
    return file && ts.isPropertyAssignment(file) && ts.isStringLiteralLike(file.initializer)
      ? options!.getText()
      : [undefined];
  });
}
