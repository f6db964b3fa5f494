/** Small projects with one cached task, and how they are bundled and hashed. */
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { Bundler } from "@taskflow/compiler/bundle/bundler";
import { withFingerprints } from "@taskflow/compiler/cache/fingerprints";
import { execa } from "execa";
import { expect } from "vitest";
import { installationRoot } from "../../support/installation.js";
import { temporaryFolder } from "../../support/project.js";

/** `«a¦b»` is `a` before the edit and `b` after it. `work` is the cached task's body. */
export interface Case {
  work?: string;
  members?: string;
  top?: string;
  after?: string;
  heritage?: string;
  /** Replaces the whole DAG file, which must export `P`. */
  whole?: string;
  files?: Record<string, string>;
  carried?: Record<string, string>;
}

export const lib = (text: string, name = "lib.ts") => ({ [name]: text });
export const X = `import { x } from "./lib.js";`;

export const python = (file: string) => ({
  top: `import { python } from "taskflow-ts/operators";`,
  work: `return python({ file: ${file}, call: "f" })`,
});

const version = (text: string, side: number) => text.replaceAll(/«([^¦]*)¦([^»]*)»/g, (_, ...both) => both[side]);

function sourceOf({ whole, top = "", heritage = "", members = "", work = "return 1", after = "" }: Case) {
  const body = `${top}\n@dag() export class P ${heritage} { ${members}\n@task() async work() { ${work} } }\n${after}`;
  return `import { dag, task } from "taskflow-ts";\n${whole ?? body}`;
}

function write(root: string, name: string, content: string | Uint8Array) {
  mkdirSync(path.dirname(path.join(root, name)), { recursive: true });
  writeFileSync(path.join(root, name), content);
}

/** Bundles one version of all the cases at once, each in a folder of its own. */
export async function build(side: number, cases: Record<string, Case>) {
  const root = temporaryFolder();
  write(root, "node_modules/.keep", "");
  symlinkSync(installationRoot, path.join(root, "node_modules/taskflow-ts"));
  const modules = new Map();
  for (const [at, [name, each]] of Object.entries(cases).entries()) {
    for (const [file, text] of Object.entries({ ...each.files, "dag.ts": sourceOf(each) }))
      write(root, `${at}/${file}`, version(text, side));
    modules.set(name, { file: path.join(root, `${at}/dag.ts`), expose: [] });
  }
  const bundler = new Bundler(root, undefined);
  const bundle = await bundler
    .bundle({ modules, files: [], locate: () => undefined, configFile: undefined })
    .finally(() => bundler.close());
  expect(bundle.diagnostics).toEqual([]);
  for (const [name, content] of bundle.files) write(root, name, content);
  return {
    fingerprint(name: string, others: string[] = []) {
      const files = new Map(
        Object.entries(cases[name]!.carried ?? {}).map(([file, text]) => [`files/${file}`, version(text, side)]),
      );
      const threadless = new Map(
        [...bundle.files].filter(([file]) => name === "a thread" || !file.includes("thread-")),
      );
      const task = { code: { class: 0, method: "work" }, options: { cache: 1 } };
      const dag = {
        classes: [{ module: name, path: ["P"] }],
        tasks: [task, ...others.map((method) => ({ code: { class: 0, method }, options: {} }))],
      };
      const built = {
        root,
        configFile: undefined,
        modules,
        bundle: { ...bundle, files: threadless },
        carried: { files, inputs: [], diagnostics: [] },
      };
      return withFingerprints([dag as never], built)[0]!.tasks[0]!.fingerprint!;
    },
    async results(names: string[]) {
      const script = `const { modules } = await import(${JSON.stringify(pathToFileURL(path.join(root, "bundle/index.mjs")))});
        const all = {};
        for (const name of ${JSON.stringify(names)}) all[name] = await new (await modules[name]()).P().work() ?? null;
        console.log(JSON.stringify(all));`;
      return JSON.parse((await execa(process.execPath, ["--input-type=module", "-e", script], { cwd: root })).stdout);
    },
  };
}
