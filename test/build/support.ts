import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import type { Diagnostic } from "@taskflow/compiler/diagnostics/diagnostic";
import { Manifest } from "@taskflow/sdk/manifest";
import { execa } from "execa";
import { expect } from "vitest";
import type { Project } from "../support/project.js";

export const OUT = ".taskflow/build";

/** A DAG file with one task, `work`, whose body is `body`. */
export function dagFile(id: string, body = "return 1;", header = "") {
  return `import { dag, task, type Flow } from "taskflow-ts";
${header}
@dag({ id: "${id}" })
export class Pipeline {
  @task()
  async work() { ${body} }
  flow(this: Flow<Pipeline>) { return this.work(); }
}
`;
}

export function read({ root }: Project, name: string) {
  return readFileSync(path.join(root, name), "utf8");
}

/** Builds, expects no diagnostics, and gives the manifest as its schema parses it. */
export async function built(project: Project, ...args: string[]) {
  const { diagnostics, manifest } = await project.json("build", ...args);
  expect(diagnostics).toEqual([]);
  return Manifest.parse(JSON.parse(readFileSync(manifest, "utf8")));
}

/** Builds, and gives each diagnostic with the source text that it underlines as `at`. */
export async function diagnosed(project: Project, ...args: string[]) {
  const { diagnostics } = (await project.json("build", ...args)) as { diagnostics: Diagnostic[] };
  return diagnostics.map((each) => {
    const { span } = each;
    const line = span && read(project, span.file).replace("\uFEFF", "").split(/\r?\n/)[span.line - 1];
    return {
      ...each,
      at: line?.slice(span!.column - 1, span!.endLine === span!.line ? span!.endColumn - 1 : undefined),
    };
  });
}

/** Every file under a folder, with its content. */
export function contentsOf(folder: string) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files.map((entry) => path.join(entry.parentPath, entry.name)).sort();
  return Object.fromEntries(paths.map((file) => [path.relative(folder, file), readFileSync(file, "utf8")]));
}

/** Loads one task from the bundle in a new process, as a worker would, and calls it. */
export async function callTask({ root }: Project, dagId: string, taskId = "work") {
  const script = `
    import { readFileSync } from "node:fs";
    const { modules } = await import("./${OUT}/bundle/index.mjs");
    const dag = JSON.parse(readFileSync("${OUT}/manifest.json")).dags.find(({ id }) => id === "${dagId}");
    const { code } = dag.tasks.find(({ id }) => id === "${taskId}");
    const ref = dag.classes[code.class];
    const Tasks = ref.path.reduce((value, key) => value[key], await modules[ref.module]());
    console.log(JSON.stringify(await new Tasks()[code.method]()));`;
  const { stdout } = await execa(process.execPath, ["--input-type=module", "-e", script], { cwd: root });
  const lines = stdout.split("\n");
  return { result: JSON.parse(lines.pop()!), printed: lines };
}
