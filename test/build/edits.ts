/** Random edits to a project whose files lean on each other in every way that a build follows. */
import { existsSync, renameSync, rmSync } from "node:fs";
import path from "node:path";
import fc from "fast-check";
import type { Project } from "../support/project.js";

/** Code for a DAG file's top level, its class, the body of its task and its `flow`. `$` is the file's own letter. */
interface Part {
  top?: string;
  member?: string;
  task?: string;
  flow?: string;
}

const READS_EARLY: Part = { top: "const early = shared.count;", flow: "this.work(early);" };

const HARMLESS: Part[] = [
  {},
  { flow: "for (const table of shared.tables) this.work(table);" },
  { flow: "this.work(shared.settings.size);" },
  { flow: "this.work(Object.isFrozen(shared.settings));" },
  { flow: "this.work(shared.count);" },
  { flow: "this.work(shared.Mixed.names);" },
  { flow: "this.work(shared.Mode.options);" },
  { flow: "this.work(shared.notes.get(shared.settings));" },
  { flow: "use(shared.Library).load();" },
  { flow: "shared.after(undefined);" },
  { top: "const own = { n: 1 };", task: "shared.same(own);", flow: "this.work(own.n);" },
  { top: 'import data from "../lib/data.json"; data satisfies number[];', flow: "this.work(data);" },
  { top: 'import { far } from "../lib/far";', flow: "this.work(far);" },
  { top: 'import { left } from "../lib/left.js";', flow: "this.work(left());" },
  { top: 'import { right } from "../lib/right.js";', flow: "this.work(right());" },
  { top: 'export const made = shared.make("made_$");' },
  { top: "class Hidden { @task() hide() {} }", flow: "use(Hidden).hide();" },
  { top: "let calls = 0;", task: "calls++;" },
  { task: "shared.connect();" },
  { top: "export const library = shared.Library;" },
  READS_EARLY,
  { member: "@task({ retries: shared.limits.retries }) careful() {}", flow: "this.careful();" },
];

const MEDDLING: Part[] = [
  { top: 'shared.tables.push("$");' },
  { top: "shared.next();" },
  { top: "Object.freeze(shared.settings);" },
  { top: "shared.Mixed.names.push('$');" },
  { top: "shared.Mode.options.reverse();" },
  { top: "shared.notes.get(shared.settings)!.push('$');" },
  { top: "process.emit('exit', shared.settings as never);" },
  { top: 'dag({ id: "late_$" })(shared.Library);' },
  { top: 'const old = require("../lib/old.cjs");', flow: "this.work(old.n);" },
  { top: 'export { Main as Again } from "./a.js";' },
  { top: 'import { Main as First } from "./a.js"; @dag({ id: "heir_$" }) export class Heir extends First {}' },
  { top: "@dag() class Unexported { flow() {} }" },
  { top: 'export const twin = shared.make("twin");' },
  { top: "if (shared.tables.length > 1) throw new Error('$');" },
  { top: "const broken = ;" },
  { member: "client = process.emit('exit', shared.tables as never);" },
  { task: "shared.next();" },
  { task: "shared.tables.pop();" },
  { task: "shared.limits.retries++;", flow: "use(shared.Library).load();" },
  { task: "shared.settings.size = 0;" },
  { task: "shared.same({ n: 0 }).n++;" },
  { flow: "shared.after(this.work(1));" },
  { flow: "shared.next();" },
  { flow: 'this.work("ab".replace(shared.sticky, "x"));' },
  { flow: "this.work(Date.now());" },
  { flow: 'this.work.override({ pool: "gpu" })(1);' },
];

function dagText(letter: string, parts: Part[]) {
  const all = (place: keyof Part) => [...new Set(parts)].map((part) => part[place] ?? "").join("\n");
  return `import { dag, task, use, type Flow } from "taskflow-ts";
import * as shared from "../lib/shared.js";
${all("top")}
@dag({ id: "$" })
export class Main {
  ${all("member")}
  @task() work(_input: unknown) { ${all("task")} }
  flow(this: Flow<Main>) { this.work(0); ${all("flow")} }
}`.replaceAll("$", letter);
}

const sharedText = (tables: string) => `import { chain, dag, task, type Flow } from "taskflow-ts";
import { z } from "zod";
export const tables: string[] = ${tables};
export const settings = { size: 2 };
export const limits = { retries: 1 };
export const notes = new WeakMap([[settings, ["note"]]]);
export const Mode = z.enum(["full", "delta"]);
export const sticky = /a/y;
export let count = 0;
export const next = () => count++;
let client: object | undefined;
export const connect = () => (client ??= {});
export const same = <T>(value: T) => value;
export function after(step: any) { if (step) chain(step); }
const mixin = () => class { static names = ["base"]; };
export class Mixed extends mixin() {}
export class Library { @task(limits) load() {} flow() {} }
export function make(id: string): unknown {
  @dag({ id }) class Made { @task() run() {} flow(this: Flow<Made>) { this.run(); } }
  return Made;
}`;

/** What each file other than a DAG's may hold. The first is what it starts with, and `undefined` is no file. */
const VARIANTS: Record<string, (string | undefined)[]> = {
  "lib/shared.ts": ['["x"]', '["x", "y"]', "[]"].map(sharedText),
  "lib/data.json": ["[1]", "[2]", '["x"]', "[", undefined],
  "lib/far/index.ts": ["export const far = 1;", "export const far = 2;"],
  "lib/far.ts": [undefined, 'export const far = "nearer";'],
  "lib/left.ts": [
    "export const left = () => 1;",
    'import { right } from "./right.js"; export var seen = 1; export const left = (): unknown => right;',
    'import { early } from "./right.js"; export var seen = 1; const was = early; export const left = () => [was];',
  ],
  "lib/right.ts": [
    "export var early = 1; export const right = () => 2;",
    'import * as other from "./left.js"; export var early = 1; const was: unknown = (other as any).seen; export const right = () => [was];',
  ],
  "lib/old.cjs": ["exports.n = 1;", "exports.n = 2;"],
  "taskflow.config.ts": [
    undefined,
    "export default { pools: { gpu: { slots: 1 } } };",
    "export default { policies: { task(task: { retries?: number }) { task.retries = (task.retries ?? 0) + 1; } } };",
    'import { tables } from "./lib/shared.js"; export default { policies: { dag(dag: { tags: string[] }) { dag.tags.push(...tables); } } };',
  ],
};

export type Edit = { file: string; text: string | undefined } | { file: string; to: string };

const letter = fc.constantFrom("a", "b", "c", "d");
const fileOf = (name: string) => `dags/${name}.ts`;

/** `calm` is how many harmless parts there are for each that may break the build. */
export function edits(calm: number): fc.Arbitrary<Edit> {
  const part = fc.oneof({ arbitrary: fc.constantFrom(...HARMLESS), weight: calm }, fc.constantFrom(...MEDDLING));
  const rewrite = fc
    .tuple(letter, fc.array(part, { minLength: 1, maxLength: 3 }))
    .map(([name, parts]) => ({ file: fileOf(name), text: dagText(name, parts) }));
  const others = Object.entries(VARIANTS).flatMap(([file, texts]) => texts.map((text) => ({ file, text })));
  return fc.oneof(
    { arbitrary: rewrite, weight: 12 },
    { arbitrary: fc.constantFrom(...others), weight: 5 },
    letter.map((name) => ({ file: fileOf(name), text: undefined })),
    fc.tuple(letter, letter).map(([from, to]) => ({ file: fileOf(from), to: fileOf(to) })),
  );
}

/** Each way to meddle comes, moves down a line and goes again, between two files that read all there is. */
export const EACH_MEDDLING: Edit[] = [
  ...["a", "c"].map((name) => ({ file: fileOf(name), text: dagText(name, HARMLESS) })),
  ...MEDDLING.flatMap((part) => {
    const text = dagText("b", [part, READS_EARLY]);
    return [text, `\n${text}`, dagText("b", [])].map((each) => ({ file: fileOf("b"), text: each }));
  }),
];

export const START: Record<string, string> = Object.fromEntries([
  ...Object.entries(VARIANTS).flatMap(([file, [text]]) => (text === undefined ? [] : [[file, text]])),
  ...["a", "b", "c", "stays"].map((name) => [fileOf(name), dagText(name, [])]),
]);

export function applyEdit({ root, write }: Project, edit: Edit) {
  const file = path.join(root, edit.file);
  if ("to" in edit) {
    if (existsSync(file)) renameSync(file, path.join(root, edit.to));
  } else if (edit.text === undefined) rmSync(file, { force: true });
  else write({ [edit.file]: edit.text });
}
