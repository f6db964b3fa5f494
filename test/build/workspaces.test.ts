import { cpSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import path from "node:path";
import { findProject } from "@taskflow/runtime/project";
import { execa } from "execa";
import { expect, test } from "vitest";
import { commandFile } from "../support/installation.js";
import { createProject } from "../support/project.js";
import { built, callTask, dagFile, diagnosed } from "./support.js";

const json = JSON.stringify;
const ALIAS = { module: "preserve", strict: true, paths: { "@/*": ["./src/*"] } };

/** A package that requires another for each platform, as native ones do. */
function driver(folder: string, version: string) {
  return {
    [`${folder}/package.json`]: json({ name: "driver", version, exports: { "./main": "./main.js" } }),
    [`${folder}/main.js`]: `exports.version = () => process.platform === "win32" ? require("driver-win32") : "${version}";`,
    [`${folder}/main.d.ts`]: "export function version(): string;",
  };
}

function taskflowIn(cwd: string, ...args: string[]) {
  return execa(process.execPath, [commandFile, ...args], { cwd, reject: false });
}

test("a monorepo's build holds its workspaces, and finds their packages in place and elsewhere", async () => {
  const repo = createProject({
    "app/package.json": json({ type: "module" }),
    "app/tsconfig.json": json({ compilerOptions: ALIAS }),
    "app/src/config.ts": "export const own = 5;",
    "app/dags/a.ts": dagFile(
      "a",
      "return [own, cents(2), decorated, compiled, version(), versionInMoney()];",
      `import { own } from "@/config"; import { cents, decorated, versionInMoney } from "@acme/money";
       import { compiled } from "@acme/lib"; import { version } from "driver/main";`,
    ).replace('id: "a"', 'id: "a", tags: [`${cents(2)} ${decorated}`]'),
    ...driver("app/node_modules/driver", "1.0.0"),
    "money/package.json": json({ name: "@acme/money", type: "module", exports: "./src/index.ts" }),
    "money/tsconfig.json": json({ compilerOptions: { ...ALIAS, experimentalDecorators: true } }),
    "money/src/config.ts": "export const rate = 100;",
    "money/src/index.ts": `import { rate } from "@/config"; export { version as versionInMoney } from "driver/main";
      export const cents = (n: number) => n * rate;
      export let decorated = "";
      const column = (_: object, key: string) => { decorated = typeof key; };
      export class Row { @column id() {} }`,
    ...driver("money/node_modules/driver", "2.0.0"),
    "lib/package.json": json({ name: "@acme/lib", type: "module", exports: "./index.js" }),
    "lib/index.js": 'export const compiled = "old";',
    "lib/index.d.ts": "export const compiled: string;",
  });
  const app = path.join(repo.root, "app");
  mkdirSync(path.join(app, "node_modules/@acme"));
  for (const name of ["money", "lib"]) symlinkSync(`../../../${name}`, path.join(app, "node_modules/@acme", name));
  const run = async (cwd: string, ...flags: string[]) => {
    const { stdout, stderr } = await taskflowIn(cwd, "run", "a", "--json", ...flags);
    return { stderr, ...(stdout && JSON.parse(stdout)) };
  };

  const first = await run(app);
  expect(first).toMatchObject({ result: [5, 200, "string", "old", "1.0.0", "2.0.0"] });
  repo.write({ "lib/index.js": 'export const compiled = "new";' });
  const second = await run(app);
  expect([second.result[3], second.build === first.build]).toEqual(["new", false]);
  expect(JSON.parse(readFileSync(path.join(app, ".taskflow/build/manifest.json"), "utf8"))).toMatchObject({
    dags: [{ tags: ["200 string"] }],
    packages: { driver: "1.0.0" },
    nestedPackages: [{ name: "driver", version: "2.0.0", from: "../money", dependent: "@acme/money" }],
  });

  const server = createProject();
  cpSync(path.join(app, ".taskflow/build"), path.join(server.root, "build"), { recursive: true });
  const runCopy = () => run(server.root, "--manifest", "build");
  expect((await runCopy()).stderr).toContain('imports the package "driver", which is not installed');
  server.write(driver("node_modules/driver", "1.0.1"));
  expect(await runCopy()).toEqual({ stderr: expect.stringMatching(/made with driver 2\.0\.0, and .* has 1\.0\.1/) });
  // As `pnpm deploy` lays it out.
  server.write(driver("node_modules/@acme/money/node_modules/driver", "2.0.0"));
  expect(await runCopy()).toMatchObject({
    result: [5, 200, "string", "new", "1.0.1", "2.0.0"],
    stderr: expect.stringMatching(/^Warning: This build was made with driver 1\.0\.0, and .* has 1\.0\.1/),
  });
});

test("JSX, imports by computed names, threads and WebAssembly work from a copy of the build", async () => {
  const react = {
    "node_modules/react/package.json": json({ name: "react", version: "19.0.0" }),
    "node_modules/react/jsx-runtime.js": "exports.jsx = (tag, { children }) => `<${tag}>${children}`;",
  };
  const project = createProject({
    ...react,
    "tsconfig.json": json({ compilerOptions: { jsx: "preserve", strict: false, lib: ["esnext"] } }),
    "mail.tsx": "export const mail = <p>Hi</p>;",
    "plugins/csv.ts": 'export default "csv" as string;',
    "plugins/deep/index.ts": 'export default "deep";',
    "threads/double.ts": `import { parentPort, workerData } from "node:worker_threads"; import two from "./two.js";
      parentPort!.postMessage((workerData as number) * two);`,
    "threads/two.ts": "export default 2;",
    "gen/client.cjs":
      'exports.engine = require("fs").readFileSync(require("path").join(__dirname, "engine.wasm"), "utf8");',
    "gen/engine.wasm": "engine",
    "dags/a.ts": dagFile(
      "a",
      `const [name, folder, builtIn] = ["csv", "deep", "path"];
       const thread = new Worker(new URL("../threads/double.js", import.meta.url), { workerData: 21 });
       const [doubled] = await once(thread, "message");
       const loaded = [import(\`../plugins/\${name}.js\`), import(\`../plugins/\${name}.ts\`), import("../plugins/" + folder)];
       const plugins = (await Promise.all(loaded)).map((each) => each.default);
       return [String(mail), doubled, plugins, require(\`../plugins/\${name}\`).default, (await import(\`node:\${builtIn}\`)).sep, engine];`,
      `import { once } from "node:events"; import { Worker } from "node:worker_threads";
       import { mail } from "../mail.js"; import { engine } from "../gen/client.cjs";`,
    ),
  });
  const server = createProject(react);
  expect(await diagnosed(project, "--out", path.join(server.root, "build"))).toEqual([]);
  const { result } = await server.json("run", "a", "--manifest", "build");
  expect(result).toEqual(["<p>Hi", 42, ["csv", "csv", "deep"], "csv", "/", "engine"]);
});

test("wiring and tasks take an import for the same file", async () => {
  const names = "[mapped, suffixed, linked, both, String(constants.own), require('../data.json').name, listed]";
  const project = createProject({
    "package.json": json({ type: "module", imports: { "#*": "./dist/*.js" } }),
    "tsconfig.json": json({
      compilerOptions: { noCheck: true, rootDir: ".", outDir: "dist", baseUrl: ".", moduleSuffixes: [".prod", ""] },
    }),
    "mapped.ts": 'export default "source";',
    "dist/mapped.js": 'export default "stale";',
    "suffixed.ts": 'export default "plain";',
    "suffixed.prod.ts": 'export default "prod";',
    "both.ts": 'export default "ts";',
    "both.tsx": 'export default "tsx";',
    "path.ts": 'export const own = "own";',
    "shared/linked.ts": 'export { default } from "./near.js";',
    "shared/near.ts": 'export default "real";',
    "near.ts": 'export default "link";',
    "data.json": json({ name: "built" }),
    "conf/real/a.txt": "",
    "dags/a.ts": dagFile(
      "a",
      `return ${names};`,
      `import { readdirSync } from "node:fs"; import { createRequire } from "node:module"; import * as constants from "path";
       import mapped from "#mapped"; import suffixed from "../suffixed"; import linked from "../linked"; import both from "../both";
       const require = createRequire(import.meta.url);
       const listed = readdirSync("conf", { recursive: true }).join();`,
    ).replace('id: "a"', `id: "a", tags: ${names}`),
  });
  symlinkSync("shared/linked.ts", path.join(project.root, "linked.ts"));
  symlinkSync("real", path.join(project.root, "conf/link"));
  const expected = ["source", "prod", "real", "ts", "undefined", "built", "link,real,link/a.txt,real/a.txt"];
  expect((await built(project)).dags[0]!.tags).toEqual(expected);
  project.write({ "data.json": json({ name: "edited" }) });
  expect((await callTask(project, "a")).result).toEqual(expected);
});

test("code that the build cannot find draws a warning that names the fix", async () => {
  const project = createProject({
    "package.json": json({ type: "module", sideEffects: false }),
    "setup.ts": "console.log();",
    "dags/a.ts": dagFile(
      "a",
      'const name = "x"; await import(name);\nawait import(`../none/${name}.js`);\nnew Worker(__dirname + "/thread.ts");\nawait import(`@/plugins/${name}.js`);',
      'import { Worker } from "node:worker_threads"; import "../setup.js";',
    ),
  });
  expect(await diagnosed(project)).toMatchObject([
    { code: "TF7007", at: '"../setup.js"', fix: expect.stringContaining("sideEffects") },
    { code: "TF7007", at: "name", fix: expect.stringContaining("import(`../plugins/${name}.js`)") },
    { code: "TF7007", message: expect.stringContaining("No file matches") },
    { code: "TF7007", fix: expect.stringContaining('new URL("./thread.ts", import.meta.url)') },
    { code: "TF7007", at: "`@/plugins/${name}.js`" },
  ]);
});

test("a command that names a build takes a folder above only if the build is that folder's own", () => {
  const { root } = createProject({ "dags/a.ts": "", "far/away/build/manifest.json": "", "build/manifest.json": "" });
  const rootFrom = (cwd: string, manifest: string) =>
    path.relative(root, findProject(path.join(root, cwd), path.join(root, manifest)).root);
  expect(rootFrom("far/away", "far/away/build/manifest.json")).toBe("far/away");
  expect(rootFrom("dags", ".taskflow/build")).toBe("");
  expect(rootFrom("build", "build/manifest.json")).toBe("");
});
