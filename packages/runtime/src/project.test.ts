import { mkdirSync, writeFileSync } from "node:fs";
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

const URL_LINE = "TASKFLOW_DATABASE_URL=postgres://db/café\r\n";

function databaseOf(env: Buffer | string): string | undefined {
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("TASKFLOW_VAR_A", undefined);
  vi.stubEnv("TASKFLOW_DATABASE_URL", undefined);
  const { root } = createProject({});
  writeFileSync(path.join(root, ".env"), env);
  return findProject(root).database;
}

it.each([
  ["UTF-16", Buffer.from(`\uFEFF${URL_LINE}`, "utf16le")],
  ["big-endian UTF-16", Buffer.from(`\uFEFF${URL_LINE}`, "utf16le").swap16()],
  ["a comment in Latin-1", Buffer.concat([Buffer.from("# é\n", "latin1"), Buffer.from(URL_LINE)])],
  ["lines that are commented out", `# TASKFLOW_HOME=a\n;TASKFLOW_HOME=a\nREM TASKFLOW_HOME=a\n${URL_LINE}`],
])("reads a .env with %s", (_, env) => {
  expect(databaseOf(env)).toBe("postgres://db/café");
});

it.each([
  [Buffer.concat([Buffer.from("TASKFLOW_VAR_A=1\n"), Buffer.from(URL_LINE, "utf16le")]), "Save it as UTF-8"],
  [Buffer.from(URL_LINE, "latin1"), "TASKFLOW_DATABASE_URL is not UTF-8"],
  [`set ${URL_LINE}`, "line 1 does not set TASKFLOW_DATABASE_URL"],
  [`$env:${URL_LINE}`, "line 1 does not set"],
  [`TASKFLOW_VAR_A:\n${URL_LINE}`, "line 2 does not set"],
  [`TASKFLOW_VAR_A="open\n${URL_LINE}B=5"\n`, "line 2 does not set"],
])("refuses a .env that would lose or change a variable (%#)", (env, message) => {
  expect(() => databaseOf(env)).toThrow(message);
});

it("passes over a folder named .env", () => {
  const { root } = createProject({ ".env/pyvenv.cfg": "" });
  expect(findProject(root).root).toBe(root);
});
