import { cpSync, symlinkSync } from "node:fs";
import path from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { installationRoot } from "./support/installation.js";
import { createProject } from "./support/project.js";

const installed = (name: string) => path.join(installationRoot, "node_modules", name);

test.each([false, true])(
  "the example's tests type-check and pass, with experimentalDecorators: %s",
  async (experimentalDecorators) => {
    const compilerOptions = {
      target: "es2022",
      module: "nodenext",
      strict: true,
      skipLibCheck: true,
      noEmit: true,
      experimentalDecorators,
    };
    const { root } = createProject({ "tsconfig.json": JSON.stringify({ compilerOptions }) });
    cpSync(path.join(installationRoot, "examples/testing"), root, { recursive: true });
    symlinkSync(installed("vitest"), path.join(root, "node_modules/vitest"));
    const node = (script: string, ...args: string[]) =>
      execa(process.execPath, [installed(script), ...args], { cwd: root, reject: false, env: { NO_COLOR: "1" } });

    expect((await node("typescript/bin/tsc")).stdout).toBe("");
    const { stdout, stderr } = await node("vitest/vitest.mjs", "run");
    expect(stdout, stderr).toMatch(/Tests +4 passed \(4\)/);
  },
);
