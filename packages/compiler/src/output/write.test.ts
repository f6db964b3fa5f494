import fs, { mkdirSync, statSync, utimesSync, writeFileSync } from "node:fs";
import path from "node:path";
import { setImmediate } from "node:timers/promises";
import { buildHash } from "@taskflow/sdk/build-hash";
import type { Manifest } from "@taskflow/sdk/manifest";
import { expect, test, vi } from "vitest";
import { contentsOf } from "../../../../test/build/support.js";
import { temporaryFolder } from "../../../../test/support/project.js";
import { readBuild } from "../../../runtime/src/builds/read.js";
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

test("a file of the build may become a folder, and a file again, wherever the write before stopped", async () => {
  const forms = [build({ "templates/load": "file" }), build({ "templates/load/eu/a.sql": "inside" })];
  const { renameSync } = fs;
  for (const [before, after] of [forms, forms.toReversed()]) {
    for (const last of forms) {
      for (let renames = 0; renames <= 4; renames++) {
        const folder = temporaryFolder();
        await write(folder, before!);
        let left = renames;
        const spy = vi.spyOn(fs, "renameSync").mockImplementation((from, to) => {
          if (left-- === 0) throw new Error("stopped");
          renameSync(from, to);
        });
        await write(folder, after!).catch((error) => expect(error.message).toContain("stopped"));
        spy.mockRestore();
        await write(folder, last);
        expect(contentsOf(folder)).toEqual(last);
      }
    }
  }
});

test.each(["manifest.json", "bundle/index.mjs", "bundle", "bundle/index.mjs/notes.txt"])(
  "somebody else's %s is not overwritten",
  async (name) => {
    const mine = { [name]: '{ "name": "a web app" }' };
    const folder = folderWith(mine);
    await expect(write(folder, build({ "bundle/index.mjs": "1" }))).rejects.toThrow(/would overwrite/);
    expect(contentsOf(folder)).toEqual(mine);
  },
);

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

test("wherever two writes in a row stop, the last good build can be read, and the next write cleans up", async () => {
  const hashed = (contents: Record<string, string>) => {
    const manifest = { version: 1, hash: "", config: {}, packages: {}, files: Object.keys(contents), dags: [] };
    const hash = buildHash(manifest as Manifest, new Map(Object.entries(contents)));
    return { ...contents, "types.d.ts": "", "manifest.json": JSON.stringify({ ...manifest, hash }) };
  };
  const good = { "bundle/index.mjs": "1", "bundle/a.mjs": "a", "bundle/b.mjs": "b", "templates/t": "t" };
  const next = hashed({ "bundle/index.mjs": "2", "bundle/b.mjs": "b", "bundle/c.mjs": "c", "templates/u": "u" });
  const last = hashed({ "bundle/index.mjs": "3", "bundle/b.mjs": "B" });
  const { renameSync } = fs;
  const stopsAfter = async (renames: number, folder: string, files: Record<string, string>) => {
    const spy = vi.spyOn(fs, "renameSync").mockImplementation((from, to) => {
      if (renames-- === 0) throw new Error("stopped");
      renameSync(from, to);
    });
    await expect(write(folder, files).finally(() => spy.mockRestore())).rejects.toThrow("stopped");
    const read = [...(await readBuild(folder)).files].map(([name, bytes]) => [name, Buffer.from(bytes).toString()]);
    expect(Object.fromEntries(read)).toEqual(good);
  };
  for (let first = 0; first <= 7; first++) {
    for (let second = 0; second <= 4; second++) {
      const folder = temporaryFolder();
      await write(folder, hashed(good));
      await stopsAfter(first, folder, next);
      await stopsAfter(second, folder, last);
      await write(folder, last);
      expect(contentsOf(folder)).toEqual(last);
    }
  }
});
