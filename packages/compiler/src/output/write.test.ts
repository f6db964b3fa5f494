import { mkdirSync, statSync, utimesSync, writeFileSync } from "node:fs";
import path from "node:path";
import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { contentsOf } from "../../../../test/build/support.js";
import { temporaryFolder } from "../../../../test/support/project.js";
import { writeBuild } from "./write.js";

function build(files: Record<string, string>) {
  const manifest = JSON.stringify({ hash: JSON.stringify(files), dags: [], files: Object.keys(files) });
  return { ...files, "types.d.ts": "", "manifest.json": manifest };
}
const write = (folder: string, files: Record<string, string>) => writeBuild(folder, new Map(Object.entries(files)));

function folderWith(files: Record<string, string>) {
  const folder = temporaryFolder();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    writeFileSync(path.join(folder, name), text);
  }
  return folder;
}

test("a build replaces the one before it, and leaves other files alone", async () => {
  const mine = { "notes.txt": "a", "bundle/mine.js": "b", "templates/mail.html": "c" };
  const folder = folderWith(mine);
  await write(folder, build({ "bundle/index.mjs": "1", "sources/old/a.ts": "" }));
  const second = build({ "bundle/index.mjs": "2" });
  await write(folder, second);
  expect(contentsOf(folder)).toEqual({ ...mine, ...second });
  expect(statSync(path.join(folder, "sources"), { throwIfNoEntry: false })).toBeUndefined();
});

test.each(["manifest.json", "bundle/index.mjs"])("somebody else's %s is not overwritten", async (name) => {
  const mine = { [name]: '{ "name": "a web app" }' };
  const folder = folderWith(mine);
  await expect(write(folder, build({ "bundle/index.mjs": "1" }))).rejects.toThrow(/would overwrite/);
  expect(contentsOf(folder)).toEqual(mine);
});

test("an old manifest that lists files outside the build does not get them deleted", async () => {
  const mine = { "keep.txt": "a", "out/keep.txt": "b" };
  const { "manifest.json": manifest } = build({ "keep.txt": "", "../keep.txt": "", "bundle/../../keep.txt": "" });
  const folder = folderWith({ ...mine, "out/manifest.json": manifest });
  await write(path.join(folder, "out"), build({}));
  expect(contentsOf(folder)).toMatchObject(mine);
});

test("the same build again touches nothing", async () => {
  const folder = temporaryFolder();
  const identity = () => statSync(path.join(folder, "manifest.json"), { bigint: true });
  await write(folder, build({ "bundle/index.mjs": "1" }));
  const { ino, ctimeNs } = identity();
  await write(folder, build({ "bundle/index.mjs": "1" }));
  expect(identity()).toMatchObject({ ino, ctimeNs });
});

test("a writer waits for the lock, and takes one that was abandoned", async () => {
  const folder = folderWith({ ".taskflow-lock": "" });
  const writing = write(folder, build({}));
  await setImmediate();
  expect(contentsOf(folder)).toEqual({ ".taskflow-lock": "" });
  utimesSync(path.join(folder, ".taskflow-lock"), 1, 1);
  await writing;
  expect(contentsOf(folder)).toEqual(build({}));
});

test("a write that stops half-way shows no manifest, and the next one cleans up after it", async () => {
  const folder = temporaryFolder();
  await write(folder, build({ "bundle/a.mjs": "1" }));
  const failing = new Map(Object.entries(build({ "bundle/b.mjs": "2", "templates/t": "", "templates/t/u": "" })));
  await expect(writeBuild(folder, failing)).rejects.toThrow(/cannot be written/);
  expect(contentsOf(folder)).not.toHaveProperty(["manifest.json"]);
  await write(folder, build({ "bundle/b.mjs": "3" }));
  expect(contentsOf(folder)).toEqual(build({ "bundle/b.mjs": "3" }));
});
