/**
 * Follows docs/tutorial.md: saves its `ts` blocks, applies its `diff` blocks, and runs its `console` blocks. The `sh`
 * block, which installs the package, is left to packaging.test.ts.
 */
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import path from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { installationRoot } from "../support/installation.js";
import { createProject } from "../support/project.js";
import { startServe } from "../support/serve.js";
import { type Block, blocksOf } from "./pages.js";

const RUN_ID = /\b0[a-z0-9]{14}\b/g;
const STATED_URL = "http://127.0.0.1:8080";

const project = createProject({ "package.json": '{ "type": "commonjs" }' });
const modules = path.join(project.root, "node_modules");
/** The page shows one run, whose id stands for this one's. */
let runId: string | undefined;

/** What a page's output matches: `...` is any text within a line, and on its own any number of lines. */
function patternOf(stated: string[]) {
  const escape = (text: string) => text.replaceAll(/[$()*+.?[\\\]^{|}]/g, "\\$&");
  const lines = stated.map((line) => (line === "..." ? "(?:.*\n)*" : `${line.split("...").map(escape).join(".*")}\n`));
  return new RegExp(`^${lines.join("")}$`);
}

function applyDiff({ file, code }: Block) {
  const side = (sign: string) =>
    code
      .split("\n")
      .flatMap((line) => (line.startsWith(sign) ? line.slice(1) : []))
      .join("\n");
  const text = readFileSync(path.join(project.root, file!), "utf8");
  expect(text).toContain(side("-"));
  project.write({ [file!]: text.replace(side("-"), () => side("+")) });
}

async function runCommand(command: string, stated: string[]) {
  const withRunId = (text: string) => text.replaceAll(RUN_ID, runId ?? "");
  // `npx` would only find the same program, more slowly.
  const { stdout } = await execa("sh", ["-c", `${withRunId(command).replace(/^npx /, "")} 2>&1`], {
    cwd: project.root,
    env: { NO_COLOR: "1", FORCE_COLOR: undefined, PATH: `${modules}/.bin:${process.env.PATH}` },
    reject: false,
    stripFinalNewline: false,
  });
  if (stated.join().match(RUN_ID)) runId ??= stdout.match(RUN_ID)?.[0];
  expect(stdout, command).toMatch(patternOf(stated.map(withRunId)));
}

/** Starts the server on a free port, and reads what the page says that the web app shows. */
async function openWebApp(stated: string[]) {
  const { url, output, request, stop } = await startServe(project, "dev");
  await expect.poll(() => output.stderr + output.stdout.replaceAll(url, STATED_URL)).toMatch(patternOf(stated));
  const headers = { authorization: `Bearer ${/#token=(\S+)/.exec(output.stdout)![1]}` };
  expect(await (await request("/api/v1/dags/sales/runs", { headers })).json()).toMatchObject({
    items: Array.from({ length: 4 }, () => ({ state: "success" })),
  });
  expect((await stop("SIGINT")).exitCode).toBe(0);
}

test("the tutorial's commands print what it says", { timeout: 300_000 }, async () => {
  mkdirSync(path.join(modules, ".bin"));
  symlinkSync(path.join(installationRoot, "node_modules/vitest"), path.join(modules, "vitest"));
  symlinkSync("../vitest/vitest.mjs", path.join(modules, ".bin/vitest"));
  symlinkSync("../taskflow-ts/dist/taskflow.js", path.join(modules, ".bin/taskflow"));

  for (const block of blocksOf("docs/tutorial.md")) {
    if (block.language === "ts") project.write({ [block.file!]: block.code });
    if (block.language === "diff") applyDiff(block);
    if (block.language !== "console") continue;
    for (const step of block.code.split(/^\$ /m).slice(1)) {
      const [command, ...stated] = step.trimEnd().split("\n");
      await (command === "npx taskflow dev" ? openWebApp(stated) : runCommand(command!, stated));
    }
  }
});
