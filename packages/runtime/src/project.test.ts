import { mkdirSync } from "node:fs";
import path from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { createProject } from "../../../test/support/project.js";
import { findProject } from "./project.js";

it("finds the project from a folder inside it", () => {
  const { root } = createProject({ "taskflow.config.ts": "", "dags/sales/a.ts": "" });
  expect(findProject(path.join(root, "dags/sales"))).toEqual({
    root,
    home: path.join(root, ".taskflow"),
    configFile: path.join(root, "taskflow.config.ts"),
  });
});

it("does not take the project of a package around this one", () => {
  const { root } = createProject({ "taskflow.config.ts": "", "tools/package.json": "{}" });
  mkdirSync(path.join(root, "tools/src"));
  expect(findProject(path.join(root, "tools/src")).root).toBe(path.join(root, "tools/src"));
});

it("reads a .env with a BOM and CRLF, where the environment wins", () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("TASKFLOW_HOME", undefined);
  vi.stubEnv("TASKFLOW_VAR_A", "outer");
  const { root } = createProject({ ".env": '\uFEFFTASKFLOW_HOME="état 1"\r\nTASKFLOW_VAR_A=inner\r\n' });
  expect(findProject(root).home).toBe(path.join(root, "état 1"));
  expect(process.env.TASKFLOW_VAR_A).toBe("outer");
});

it.each([" \n", "  # comment\n", " \n# it's\n", "\t", "HTTP_PROXY\n", "export ", "TASKFLOW_VAR_A=\n"])(
  "reads the variable that follows %j in a .env",
  (before) => {
    onTestFinished(() => void vi.unstubAllEnvs());
    vi.stubEnv("TASKFLOW_VAR_A", undefined);
    vi.stubEnv("TASKFLOW_DATABASE_URL", undefined);
    const { root } = createProject({ ".env": `TASKFLOW_VAR_A=1\n${before}TASKFLOW_DATABASE_URL=postgres://db/x\n` });
    expect(findProject(root).database).toBe("postgres://db/x");
  },
);
