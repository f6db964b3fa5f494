/** The `yaml` package, version 2. */
import path from "node:path";
import { packageFolder, readPackageJson } from "../../project-files.js";
import { yamlLibrary } from "../../yaml.js";
import type { Evaluation } from "../evaluation.js";
import { unknownAt } from "../unknown.js";
import { provideFunction, provideModule } from "./provide.js";

export function provideYaml(evaluation: Evaluation): unknown {
  const notRun = (fix: string): ReturnType<typeof unknownAt> =>
    unknownAt("external", undefined, 'comes from "yaml", which a build does not run', fix);
  const folder = packageFolder(evaluation.root, "yaml");
  // Version 1 reads some texts differently, and a worker must get what the build did.
  if (folder && readPackageJson(path.join(folder, "package.json")).version?.startsWith("1."))
    return notRun("Run `npm install yaml@2`, or import the YAML file itself.");

  const yaml = yamlLibrary();
  const parsing = (text: string, work: () => unknown): unknown => {
    const { filesByText, yamlSources } = evaluation.project;
    const file = filesByText.get(text);
    return yamlSources.parse(file === undefined ? undefined : { file, text }, work);
  };
  const parse = (text: string, options?: object): unknown => parsing(text, () => yaml.parse(text, options));
  const rest = notRun("Wiring may use parse, parseAllDocuments and stringify.");
  const parseAllDocuments = (text: string, options?: object): unknown[] =>
    yaml.parseAllDocuments(text, options).map((document) => {
      const toJS = (): unknown => parsing(text, () => document.toJS());
      const errors = document.errors.map(({ message }) => new Error(message));
      return {
        ...provideModule(document, {}, rest),
        errors,
        toJS: provideFunction(toJS),
        toJSON: provideFunction(() => document.toJSON()),
      };
    });
  return provideModule(yaml, { parse, parseAllDocuments, stringify: yaml.stringify }, rest);
}
