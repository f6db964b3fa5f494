import { messageOf } from "@taskflow/sdk/errors";
import { uneval } from "devalue";
import type { Plugin } from "esbuild";
import { readText } from "../project-files.js";
import { importYaml, offsetsOf, YAML_FILE } from "../yaml.js";

/** Bundles an imported YAML file as its data. */
export const yamlPlugin: Plugin = {
  name: "yaml",
  setup(build) {
    build.onLoad({ filter: YAML_FILE, namespace: "file" }, ({ path: file }) => {
      const text = readText(file);
      try {
        return { contents: `module.exports = ${uneval(importYaml(text))};` };
      } catch (error) {
        const lines = text.slice(0, offsetsOf(error)?.[0] ?? 0).split("\n");
        const lineText = text.split("\n")[lines.length - 1];
        const location = { file, line: lines.length, column: Buffer.byteLength(lines.at(-1)!), length: 1, lineText };
        return { errors: [{ text: messageOf(error), location }] };
      }
    });
  },
};
