/** Installs the package as a user would. It packs a copy, so this checkout's dist stays as other tests need it. */
import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { execa } from "execa";
import { beforeAll, expect, test } from "vitest";
import { installationRoot } from "./support/installation.js";
import { temporaryFolder } from "./support/project.js";

const SLOW = 900_000;
const QUIETLY = ["--no-audit", "--no-fund", "--prefer-offline"];
const NOT_SOURCES = new Set([".git", ".env", ".taskflow", "dist", "node_modules"]);
const copy = temporaryFolder();

/** Runs programs in a folder, without the variables by which `npm test` points at this checkout. */
function inside(cwd: string) {
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(npm_(?!config_(registry|cache)$)|NODE_ENV$|GIT_)/.test(name)),
  );
  return execa({ cwd, env, extendEnv: false });
}

beforeAll(async () => {
  const filter = (file: string) => !NOT_SOURCES.has(path.basename(path.relative(installationRoot, file)));
  cpSync(installationRoot, copy, { recursive: true, filter });
  await inside(copy)`git init --quiet`;
  await inside(copy)`git add --all`;
  await inside(
    copy,
  )`git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit --quiet --no-verify --message=copy`;
});

/** Installs into a new project and runs the starter. */
async function installAndRun(packageJson: object, ...operands: string[]) {
  const project = path.join(temporaryFolder(), "mes données");
  mkdirSync(project);
  const run = inside(project);
  writeFileSync(path.join(project, "package.json"), JSON.stringify(packageJson));
  await run`npm install ${QUIETLY} ${operands}`;
  const taskflow = (...args: string[]) => run(path.join(project, "node_modules/.bin/taskflow"), args);
  await taskflow("init");
  expect(JSON.parse((await taskflow("run", "hello", "--json")).stdout).state).toBe("success");
  return { project, run, taskflow };
}

async function pack() {
  const destination = temporaryFolder();
  await inside(copy)`npm ci --ignore-scripts ${QUIETLY}`;
  const packed = await inside(copy)`npm pack --silent --pack-destination ${destination}`;
  return path.join(destination, packed.stdout.trim().split("\n").at(-1)!);
}

let packing: Promise<string> | undefined;
const tarball = () => (packing ??= pack());

test("the tarball installs, has every export and runs the examples", { timeout: SLOW }, async () => {
  const { project, run, taskflow } = await installAndRun({ type: "module" }, await tarball());

  const installed = path.join(project, "node_modules/taskflow-ts");
  const exports: Record<string, string | Record<string, string>> = JSON.parse(
    readFileSync(path.join(installed, "package.json"), "utf8"),
  ).exports;
  const files = Object.values(exports).flatMap((target) =>
    typeof target === "string" ? target : Object.values(target),
  );
  expect(
    [...files, "dist/ui/index.html", "deploy/Dockerfile"].filter((file) => !existsSync(path.join(installed, file))),
  ).toEqual([]);
  const names = Object.keys(exports).map((name) => path.posix.join("taskflow-ts", name));
  await run`${process.execPath} --input-type=commonjs --eval ${names.map((name) => `require("${name}");`).join("")}`;

  for (const name of ["dags", "taskflow.config.ts"])
    cpSync(path.join(copy, "examples", name), path.join(project, name), { recursive: true });
  expect(JSON.parse((await taskflow("run", "captions", "--json")).stdout).result.count).toBe(20);
  expect((await taskflow("run", "folder_report", "--param", "folder=dags")).stdout).toContain("folder-report.md");
});

const USES_EVERY_EXPORT = `
import "taskflow-ts/client";
import "taskflow-ts/runtime";
import { sql } from "taskflow-ts/operators";
import { runDag } from "taskflow-ts/testing";
import { z } from "zod";
import { Hello } from "./dags/hello";

export const rows = (): Promise<{ n: number }[]> => sql("db").rows(z.object({ n: z.number() }))\`SELECT 1 AS n\`;
void runDag(Hello, { params: { greeting: "Hi" } }).then(({ result }) => console.log(result.lines[0]));`;

test("a CommonJS project keeps its own TypeScript 5, older zod and module settings", { timeout: SLOW }, async () => {
  const packages = ["--ignore-scripts", await tarball(), "typescript@5.9", "zod@4.1"];
  const { project, run, taskflow } = await installAndRun({}, ...packages);
  writeFileSync(path.join(project, "main.ts"), USES_EVERY_EXPORT);
  for (const settings of [
    { module: "commonjs", moduleResolution: "node", esModuleInterop: true },
    { module: "node16", experimentalDecorators: true, emitDecoratorMetadata: true },
  ]) {
    const compilerOptions = { target: "es2022", strict: true, skipLibCheck: false, outDir: "out", ...settings };
    writeFileSync(path.join(project, "tsconfig.json"), JSON.stringify({ compilerOptions, files: ["main.ts"] }));
    await run`${process.execPath} node_modules/typescript/bin/tsc`;
    expect((await run`${process.execPath} out/main.js`).stdout).toBe("Hi, Ada!");
    await taskflow("build");
  }

  await run`npm install ${QUIETLY} --ignore-scripts zod@3.25`;
  await expect(taskflow("build")).rejects.toThrow("npm install zod@4");
});

test("a git URL installs", { timeout: SLOW }, async () => {
  await installAndRun({ type: "module" }, `git+${pathToFileURL(copy).href}`);
});
