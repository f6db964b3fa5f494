import { appendFileSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { findUp, packageFolder, readPackageJson, readText } from "@taskflow/compiler/project-files";
import { CONFIG_NAMES } from "@taskflow/sdk/config-names";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";
import { installationRoot } from "@taskflow/sdk/installation";
import type { JsonOption } from "../arguments.js";
import { paint, print, printJson } from "../output.js";
import { STARTER_DAG_ID, starterFiles } from "./starter.js";

const IGNORED = [".taskflow/", ".env", "node_modules/"];
const NODE_MAJOR = Number.parseInt(process.versions.node);

type Outcome = "created" | "updated" | "kept";

/** `taskflow init`. */
export function init(dir: string, { json }: JsonOption): void {
  const root = path.resolve(dir);
  const isInstalled = packageFolder(root, "taskflow-ts") !== undefined;
  const files: Record<Outcome, string[]> = { created: [], updated: [], kept: [] };
  try {
    for (const [name, text] of Object.entries({
      ...starterFiles(NODE_MAJOR),
      "package.json": packageJson(root, isInstalled),
    })) {
      const existing = rivalOf(root, name);
      if (existing) {
        files.kept.push(path.relative(root, existing));
        continue;
      }
      mkdirSync(path.dirname(path.join(root, name)), { recursive: true });
      writeFileSync(path.join(root, name), text, { flag: "wx" });
      files.created.push(name);
    }
    files[ignoreState(root)].push(".gitignore");
  } catch (error) {
    throw new TaskflowError("failed", `The starter project cannot be written to ${root}: ${messageOf(error)}`);
  }

  const next = nextSteps(root, isInstalled, files.created.includes("package.json"));
  if (json) return printJson({ root, ...files, next });
  for (const [outcome, names] of Object.entries(files)) {
    for (const name of names) print(`${paint(outcome === "kept" ? "dim" : "green", outcome.padEnd(7))} ${name}`);
  }
  print(["\nNext:", ...next.map((line) => `  ${line}`)].join("\n"));
}

/** The file that already does this one's job. A folder inside a package that has Taskflow stays part of it. */
function rivalOf(root: string, name: string): string | undefined {
  if (name === "package.json" && packageFolder(root, "taskflow-ts")) return findUp(root, name);
  const names = CONFIG_NAMES.includes(name) ? CONFIG_NAMES : [name];
  return names.map((each) => path.join(root, each)).find((file) => existsSync(file));
}

function packageJson(root: string, isInstalled: boolean): string {
  const ours = readPackageJson(path.join(installationRoot, "package.json"));
  const contents = {
    name:
      path
        .basename(root)
        .toLowerCase()
        .replaceAll(/[^a-z\d]+/g, "-")
        .replaceAll(/^-|-$/g, "") || "pipelines",
    private: true,
    type: "module",
    scripts: { build: "taskflow build", dev: "taskflow dev" },
    dependencies: {
      "taskflow-ts": isInstalled ? ours.version : `file:${path.resolve(installationRoot)}`,
      zod: ours.dependencies?.zod,
    },
    // The types of a new Node come out some time after it.
    devDependencies: { "@types/node": `<=${NODE_MAJOR}` },
  };
  return `${JSON.stringify(contents, null, 2)}\n`;
}

/** Keeps state and secrets out of git. */
function ignoreState(root: string): Outcome {
  const file = path.join(root, ".gitignore");
  const text = existsSync(file) ? readText(file) : undefined;
  const bare = (pattern: string): string => pattern.trim().replaceAll(/^\/|\/$/g, "");
  const present = new Set(text?.split("\n").map(bare));
  const missing = IGNORED.filter((pattern) => !present.has(bare(pattern)));
  if (missing.length === 0) return "kept";
  const newline = text?.includes("\r\n") ? "\r\n" : "\n";
  appendFileSync(file, (text && !text.endsWith("\n") ? newline : "") + missing.join(newline) + newline);
  return text === undefined ? "created" : "updated";
}

function nextSteps(root: string, isInstalled: boolean, declaresTaskflow: boolean): string[] {
  const quote = (word: string): string => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);
  const usesPnpm = findUp(root, "pnpm-lock.yaml") !== undefined;
  const folder = path.relative(process.cwd(), root);
  // Until it is installed, npx would fetch the unrelated package that is named `taskflow`.
  const install = `${usesPnpm ? "pnpm" : "npm"} install${declaresTaskflow ? "" : ` ${quote(path.resolve(installationRoot))}`}`;
  const command = usesPnpm ? "pnpm exec taskflow" : "npx taskflow";
  return [
    ...(folder ? [`cd ${quote(folder)}`] : []),
    ...(isInstalled ? [] : [install]),
    `${command} run ${STARTER_DAG_ID}`,
    `${command} dev`,
  ];
}
