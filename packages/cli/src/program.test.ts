import path from "node:path";
import type { Command } from "commander";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { installationRoot } from "@taskflow/sdk/installation";
import { createProgram } from "./program.js";

const withDescendants = (command: Command): Command[] => [command, ...command.commands.flatMap(withDescendants)];

test("every command's help has an example", () => {
  const lacking = withDescendants(createProgram()).filter((command) => {
    let help = "";
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    return !help.includes("$ ");
  });
  expect(lacking.map((command) => command.name())).toEqual([]);
});

/** The npm packages that importing a source file loads before anything is called. */
async function packagesLoadedBy(entry: string) {
  const { directImportsPlugin } = await import(path.join(installationRoot, "scripts/direct-imports.mjs"));
  const { metafile } = await build({
    absWorkingDir: installationRoot,
    entryPoints: [entry],
    alias: Object.fromEntries(
      ["sdk", "runtime", "compiler", "server"].map((name) => [`@taskflow/${name}`, `./packages/${name}/src`]),
    ),
    packages: "external",
    plugins: [directImportsPlugin],
    bundle: true,
    write: false,
    metafile: true,
    format: "esm",
    platform: "node",
  });
  const files = new Set([path.posix.normalize(entry)]);
  for (const file of files) {
    for (const { path: imported, kind } of metafile.inputs[file]?.imports ?? [])
      if (kind === "import-statement") files.add(imported);
  }
  return [...files].filter((file) => !/^(packages\/|node:|\.)/.test(file)).sort();
}

test("--help loads only the argument parser, and the SDK no heavy library", async () => {
  expect(await packagesLoadedBy("packages/cli/src/main.ts")).toEqual(["commander"]);
  expect(await packagesLoadedBy("packages/sdk/src/entries/index.ts")).toEqual(["reflect-metadata/no-conflict"]);
  expect(await packagesLoadedBy("packages/cli/src/running/run.ts")).not.toEqual(
    expect.arrayContaining([expect.stringMatching(/zod|ts-morph|esbuild|^pg$|log-update|croner/)]),
  );
});
