/** What build-time code knows of where it runs. Paths start from a stand-in for the project's root. */
import path from "node:path";
import { pathToFileURL } from "node:url";
import { STAND_IN_ROOT } from "@taskflow/sdk/stand-in-root";
import { impure } from "../builtins.js";
import { Unknown } from "../unknown.js";

/** The variables that a source file has without declaring them, with `import.meta` as `%meta`. */
export function placeVariables(root: string, file: string): Record<string, unknown> {
  const filename = path.resolve(STAND_IN_ROOT, path.relative(root, file));
  const dirname = path.dirname(filename);
  const meta = partlyKnown(impure("environment", "depends on where the code runs"), {
    filename,
    dirname,
    url: pathToFileURL(filename).href,
  });
  return { __filename: filename, __dirname: dirname, "%meta": meta };
}

/** An unknown object of which these properties are known. */
export function partlyKnown({ cause }: Unknown, known: Record<string, unknown>): Unknown {
  return new Unknown(cause, [], undefined, new Map(Object.entries(known)));
}
