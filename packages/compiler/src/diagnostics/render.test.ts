import { stripVTControlCharacters } from "node:util";
import { expect, it } from "vitest";
import { createProject } from "../../../../test/support/project.js";
import { EXTRACTION } from "./catalogue.js";
import { diagnose, sortDiagnostics } from "./diagnostic.js";
import { renderDiagnostic } from "./render.js";

const span = (file: string, line: number, column: number, endColumn: number) => ({
  file,
  line,
  column,
  endLine: line,
  endColumn,
});
const diagnostic = diagnose(EXTRACTION.environment, {
  message: "This loop needs a value.",
  span: span("dags/a.ts", 2, 17, 24),
  trail: [{ message: "It comes from the environment.", span: span("config.ts", 1, 17, 30) }],
  fix: "Use a constant.",
});
const files = {
  "dags/a.ts": "flow() {\nfor (const r of regions) {}\n}",
  "config.ts": "const regions = process.env.R;",
};
const TEXT = `dags/a.ts:2:17 - error TF2002: This loop needs a value.
    1 | flow() {
  > 2 | for (const r of regions) {}
      |                 ^^^^^^^
    3 | }
  config.ts:1:17 - It comes from the environment.
    > 1 | const regions = process.env.R;
        |                 ^^^^^^^^^^^^^
  Fix: Use a constant.`;

it("shows the place, a code frame, the trail and the fix", () => {
  const { root } = createProject(files);
  expect(renderDiagnostic(diagnostic, { root })).toBe(TEXT);
  const coloured = renderDiagnostic(diagnostic, { root, color: true });
  expect(coloured).not.toBe(TEXT);
  expect(stripVTControlCharacters(coloured)).toBe(TEXT);
});

it("shows a file with a byte order mark and CRLF like any other", () => {
  const saved = Object.entries(files).map(([name, text]) => [name, `\uFEFF${text.replaceAll("\n", "\r\n")}`]);
  expect(renderDiagnostic(diagnostic, createProject(Object.fromEntries(saved)))).toBe(TEXT);
});

it("shows only the part of a very long line that matters", () => {
  const { root } = createProject({ "a.json": `${"1,".repeat(50_000)}oops${",1".repeat(50_000)}` });
  const text = renderDiagnostic({ ...diagnostic, span: span("a.json", 1, 100_001, 100_005), trail: [] }, { root });
  const [, code, marks] = text.split("\n");
  expect(code!.length).toBeLessThan(200);
  expect(code!.slice(marks!.indexOf("^"), marks!.length)).toBe("oops");
});

it("does without a frame when there is no place, or no file", () => {
  const { root } = createProject();
  expect(renderDiagnostic({ ...diagnostic, span: undefined, trail: [] }, { root })).toBe(
    "error TF2002: This loop needs a value.\n  Fix: Use a constant.",
  );
  expect(renderDiagnostic(diagnostic, { root }).split("\n")).toHaveLength(3);
});

it("sorts by place, and drops repeats", () => {
  const earlier = { ...diagnostic, span: span("dags/a.ts", 1, 1, 2) };
  expect(sortDiagnostics([diagnostic, earlier, { ...diagnostic }])).toEqual([earlier, diagnostic]);
});

it("shows no password of a URI, and still points at the place", () => {
  const line = 'outlets: ["postgres://app:12/hush@db/table"], oops';
  const { root } = createProject({ "a.ts": line });
  const at = span("a.ts", 1, line.length - 3, line.length + 1);
  const [, code, marks] = renderDiagnostic({ ...diagnostic, span: at, trail: [] }, { root }).split("\n");
  expect(code).toContain('"postgres://***@db/table"');
  expect(code!.slice(marks!.indexOf("^"), marks!.length)).toBe("oops");
});
