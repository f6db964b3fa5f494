/** YAML as the evaluator and the bundler both read it. The library loads when a project first uses it. */
import { createRequire } from "node:module";
import type * as Yaml from "yaml";

export const YAML_FILE: RegExp = /\.ya?ml$/;

export function yamlLibrary(): typeof Yaml {
  return createRequire(import.meta.url)("yaml") as typeof Yaml;
}

/** What importing a YAML file with this text gives. Merge keys (`<<`) apply, as they do in Python. */
export function importYaml(text: string): unknown {
  const document = yamlLibrary().parseDocument(text, { merge: true, prettyErrors: false, logLevel: "error" });
  // The library only warns of a tag that it does not know, and would give "HOST" for `!env HOST`.
  const mistake = document.errors[0] ?? document.warnings.find(({ code }) => code === "TAG_RESOLVE_FAILED");
  if (mistake) throw mistake;
  return document.toJS();
}

/** Where in the text a mistake lies, if the library threw this. */
export function offsetsOf(error: unknown): [start: number, end: number] | undefined {
  return error instanceof yamlLibrary().YAMLError ? error.pos : undefined;
}
