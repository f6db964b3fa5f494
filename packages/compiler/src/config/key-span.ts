import { ts } from "ts-morph";
import { findProperty } from "../checks/find-property.js";
import type { Span } from "../diagnostics/diagnostic.js";
import { spanOf } from "../diagnostics/span.js";
import { readText } from "../project-files.js";

/** Where the config file has the last of these nested keys, or else the nearest one before it that it spells out. */
export function keySpan(root: string, file: string, keys: readonly string[]): Span | undefined {
  const source = ts.createSourceFile(file, readText(file), ts.ScriptTarget.Latest, true);
  let found: ts.ObjectLiteralElementLike | undefined;
  // The value may be a constant that is declared elsewhere in the file.
  for (const key of keys) found = (found && findProperty(found, key)) ?? findProperty(source, key) ?? found;
  return found?.name && spanOf(root, found.name);
}
