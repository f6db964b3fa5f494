import fs from "node:fs";
import path from "node:path";
import { buildHash } from "@taskflow/sdk/build-hash";
import { installationRoot } from "@taskflow/sdk/installation";
import type { Manifest } from "@taskflow/sdk/manifest";
import { describe, expect, onTestFinished, test } from "vitest";
import { temporaryFolder } from "../../../../test/support/project.js";
import { openDatabase } from "../store/open.js";
import { Builds } from "./builds.js";
import { readBuild } from "./read.js";

const FILES = new Map([
  ["bundle/index.mjs", "export {};"],
  ["sources/dags/a.ts", "// source"],
]);
const TASK = { id: "a", kind: "empty" as const, args: [], upstream: [], options: {} };
const DAG = { id: "etl", classes: [], tasks: [TASK], groups: [] };

/** Writes a build as the compiler would, then lays `edits` over its manifest. */
function writeBuild({ packages = {}, edits = {} }: { packages?: Manifest["packages"]; edits?: object } = {}) {
  const folder = temporaryFolder();
  const content = { version: 1 as const, config: {}, packages, files: [...FILES.keys()], dags: [DAG] };
  const hash = buildHash(content, FILES);
  for (const [name, text] of [...FILES, ["manifest.json", JSON.stringify({ ...content, hash, ...edits })] as const]) {
    fs.mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    fs.writeFileSync(path.join(folder, name), text);
  }
  return { folder, hash, file: path.join(folder, "manifest.json") };
}

describe("readBuild", () => {
  test("takes the manifest or its folder, also as an editor saves it", async () => {
    const { folder, file, hash } = writeBuild();
    const pretty = JSON.stringify(JSON.parse(fs.readFileSync(file, "utf8")), null, 2);
    fs.writeFileSync(file, `\uFEFF${pretty.replaceAll("\n", "\r\n")}`);
    for (const at of [file, folder]) expect((await readBuild(at)).manifest.hash).toBe(hash);
  });

  test("gives a build that was changed by hand a hash of its own", async () => {
    const { folder, file, hash } = writeBuild();
    fs.writeFileSync(path.join(folder, "bundle/index.mjs"), "export const changed = 1;");
    expect((await readBuild(file)).manifest.hash).not.toBe(hash);
  });

  test.each([
    [{ version: 2, dags: "anything" }, "made by a newer Taskflow: it has manifest version 2"],
    [{ files: 3 }, "files: "],
    [{ files: ["../outside"] }, 'files.0: "../outside" is not a path inside the build'],
    [{ files: ["/outside"] }, "is not a path inside the build"],
    [{ files: ["bundle/lost.mjs"] }, 'files.0: "bundle/lost.mjs" is missing'],
    [{ dags: [{ ...DAG, tasks: [{ ...TASK, options: { retries: "two" } }] }] }, "dags.0.tasks.0.options.retries: "],
    [{ dags: [{ ...DAG, tasks: [{ ...TASK, upstream: ["ghost"] }] }] }, 'dags.0.tasks.0.upstream: "ghost"'],
  ])("refuses %j", async (edits, message) => {
    await expect(readBuild(writeBuild({ edits }).file)).rejects.toThrow(message);
  });

  test("refuses what is no manifest", async () => {
    const { file } = writeBuild();
    await expect(readBuild(`${file}/x`)).rejects.toMatchObject({ name: "TaskflowError" });
    await expect(readBuild(`${file}x`)).rejects.toThrow("There is no manifest");
    for (const text of ["", '{"version": 1', "null", "[]"]) {
      fs.writeFileSync(file, text);
      await expect(readBuild(file)).rejects.toMatchObject({ kind: "invalid", message: expect.stringContaining(file) });
    }
  });

  test("waits for a first build that is being written", async () => {
    const { folder, file, hash } = writeBuild();
    fs.writeFileSync(path.join(folder, ".taskflow-lock"), "");
    fs.renameSync(file, `${file}.draft`);
    const reading = readBuild(file);
    setImmediate(() => fs.renameSync(`${file}.draft`, file));
    expect((await reading).manifest.hash).toBe(hash);
  });
});

describe("Builds", () => {
  async function deployed(packages?: Manifest["packages"]) {
    const db = await openDatabase(":memory:");
    onTestFinished(() => db.close());
    const project = { root: temporaryFolder(), home: temporaryFolder() };
    const { file, hash } = writeBuild({ packages });
    for (const current of [false, true]) await new Builds(db, project).save(await readBuild(file), { current });
    return { builds: new Builds(db, project), hash, ...project };
  }

  test("serves a saved build from the store", async () => {
    const { builds, hash } = await deployed();
    expect((await builds.current())?.hash).toBe(hash);
    expect(await builds.plan(hash, "etl")).toBe(await builds.plan(hash, "etl"));
    expect(Buffer.from((await builds.file(hash, "sources/dags/a.ts"))!).toString()).toBe("// source");
    await expect(builds.plan(hash, "etk")).rejects.toThrow('Did you mean "etl"?');
    await expect(builds.manifest("0".repeat(20))).rejects.toMatchObject({ kind: "not_found" });
  });

  test("links the project's packages before ours, and renews a stale link", async () => {
    const { builds, hash, root } = await deployed({ zod: "4" });
    const target = async (name: string) => fs.realpathSync(path.join(await builds.folder(hash), "node_modules", name));
    expect(await target("zod")).toBe(fs.realpathSync(path.join(installationRoot, "node_modules/zod")));
    for (const name of ["zod", "taskflow-ts"]) fs.mkdirSync(path.join(root, "node_modules", name), { recursive: true });
    expect(await target("zod")).toBe(path.join(root, "node_modules/zod"));
    expect(await target("taskflow-ts")).toBe(fs.realpathSync(installationRoot));
  });

  test("names a package that is not installed", async () => {
    const { builds, hash } = await deployed({ "@acme/absent": "1.2.3" });
    await expect(builds.folder(hash)).rejects.toThrow("npm install @acme/absent@1.2.3");
  });
});
