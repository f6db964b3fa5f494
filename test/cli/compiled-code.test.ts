import {
  appendFileSync,
  cpSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import path from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { installationRoot } from "../support/installation.js";
import { temporaryFolder } from "../support/project.js";

test("a command keeps its compiled code, and never depends on it", async () => {
  const root = temporaryFolder();
  for (const file of ["package.json", "dist/taskflow.js", "dist/parser.cjs"])
    cpSync(path.join(installationRoot, file), path.join(root, file));
  symlinkSync(path.join(installationRoot, "node_modules"), path.join(root, "node_modules"));
  const [parser, folder] = [path.join(root, "dist/parser.cjs"), path.join(root, "dist/compiled")];
  const help = async () => (await execa(process.execPath, [path.join(root, "dist/taskflow.js"), "--help"])).stdout;

  const first = await help();
  const kept = path.join(folder, readdirSync(folder)[0]!);
  const { ino } = statSync(kept);
  expect([await help(), statSync(kept).ino]).toEqual([first, ino]);

  const whole = readFileSync(kept);
  const middle = whole.length >> 1;
  const overwritten = Buffer.from(whole).fill(0xff, middle, middle + 4096);
  for (const damaged of [whole.subarray(0, middle), overwritten, Buffer.alloc(0)]) {
    writeFileSync(kept, damaged);
    expect(await help()).toBe(first);
    expect(readFileSync(kept).equals(damaged)).toBe(false);
  }

  writeFileSync(parser, readFileSync(parser, "utf8").replace("Builds and runs", "Builds AND runs"));
  expect(await help()).toContain("Builds AND runs");

  rmSync(folder, { recursive: true });
  writeFileSync(folder, "");
  expect(await help()).toContain("Builds AND runs");
});

test("a package that was moved names its new place in stack traces", async () => {
  const parent = temporaryFolder();
  const [before, after] = [path.join(parent, "before"), path.join(parent, "after")];
  for (const file of ["package.json", "dist/taskflow.js", "dist/parser.cjs"])
    cpSync(path.join(installationRoot, file), path.join(before, file));
  symlinkSync(path.join(installationRoot, "node_modules"), path.join(before, "node_modules"));
  appendFileSync(path.join(before, "dist/parser.cjs"), "\nconsole.error(new Error().stack);");
  const stackIn = async (root: string): Promise<string> =>
    (await execa(process.execPath, [path.join(root, "dist/taskflow.js"), "--help"])).stderr;

  expect(await stackIn(before)).toContain(path.join(before, "dist/parser.cjs"));
  renameSync(before, after);
  expect(await stackIn(after)).toContain(path.join(after, "dist/parser.cjs"));
});
