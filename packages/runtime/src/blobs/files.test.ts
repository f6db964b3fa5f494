import fs from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { temporaryFolder } from "../../../../test/support/project.js";
import { writeFailure } from "./disk.js";
import { FileBlobStore } from "./files.js";
import { parseBlobHandle } from "./handles.js";

test("keeps a blob until it or its run is removed", async () => {
  const blobs = new FileBlobStore(path.join(temporaryFolder(), "blobs"));
  const [one, two, other] = [
    await blobs.write("../A", "é"),
    await blobs.write("../A", "2"),
    await blobs.write("b", "3"),
  ];
  expect([await blobs.read(one), parseBlobHandle(one)?.bytes]).toEqual(["é", 2]);
  await blobs.remove(one);
  await expect(blobs.read(one)).rejects.toThrow("is missing");
  await blobs.removeRun("../A");
  await expect(blobs.read(two)).rejects.toThrow("is missing");
  expect(await blobs.read(other)).toBe("3");
});

test("refuses a blob that was cut short, and a handle that points elsewhere", async () => {
  const blobs = new FileBlobStore(temporaryFolder());
  const handle = await blobs.write("r", "12345");
  fs.truncateSync(path.join(blobs.folder, parseBlobHandle(handle)!.key), 3);
  await expect(blobs.read(handle)).rejects.toThrow("is damaged");
  await expect(blobs.read("@blob:1:../secret")).rejects.toThrow("not the handle of a blob");
});

test("says what to do about a full disk", () => {
  const full = Object.assign(new Error("ENOSPC"), { code: "ENOSPC" });
  expect(writeFailure("a value", "/state", full).message).toMatch(
    /^Could not write a value to \/state: the disk is full/,
  );
});
