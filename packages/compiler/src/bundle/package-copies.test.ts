import path from "node:path";
import { expect, test } from "vitest";
import { createProject } from "../../../../test/support/project.js";
import { PackageCopies } from "./package-copies.js";

const parts = Array.from({ length: 12 }, (_, n) => `p${n}`);

async function copiesOf(json: object = {}, code = "", others: Record<string, object> = {}) {
  const { root } = createProject({
    "node_modules/lib/package.json": JSON.stringify({ name: "lib", type: "module", sideEffects: false, ...json }),
    "node_modules/lib/index.js": parts.map((name) => `export * from "./${name}.js";`).join("") + code,
    ...Object.fromEntries(parts.map((name) => [`node_modules/lib/${name}.js`, `export class ${name} {}`])),
    ...Object.fromEntries(
      Object.entries(others).map(([name, own]) => [`node_modules/${name}/package.json`, JSON.stringify(own)]),
    ),
  });
  const folder = (name: string) => path.join(root, "node_modules", name);
  const entry = { subpath: ".", file: path.join(folder("lib"), "index.js") };
  const used = [{ name: "lib", folder: folder("lib"), entry }];
  return new PackageCopies().of(others.app ? [...used, { name: "app", folder: folder("app") }] : used);
}

test("a library of many modules becomes one, with its exports and their names", async () => {
  const files = (await copiesOf({}, 'export { sep } from "node:path";', { app: {} })).get("lib")!;
  expect([...files.keys()]).toEqual(["package-copies/lib/package.json", "package-copies/lib/0.js"]);
  const code = Buffer.from(files.get("package-copies/lib/0.js")!).toString("base64");
  const { sep, ...classes } = await import(/* @vite-ignore */ `data:text/javascript;base64,${code}`);
  expect([sep, ...parts.map((name) => classes[name].name)]).toEqual(["/", ...parts]);
});

test.each<[string, ...Parameters<typeof copiesOf>]>([
  ["says nothing of side effects", { sideEffects: undefined }],
  ["has a dependency", { dependencies: { other: "1" } }],
  ["imports a package that it does not declare", {}, 'import "other";'],
  ["opens a file of its own", {}, 'export const wasm = new URL("./a.wasm", import.meta.url);'],
  ["loads code by name", {}, "export const load = (name) => import(name);"],
  ["does not compile", {}, "export const = ;"],
  ["another package needs", {}, "", { app: { dependencies: { mid: "1" } }, mid: { peerDependencies: { lib: "1" } } }],
])("one is left out that %s", async (_, ...args) => {
  expect((await copiesOf(...args)).size).toBe(0);
});
