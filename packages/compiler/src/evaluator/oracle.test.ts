/** V8 is the evaluator's oracle: for any program, the compiler's graph is the one that running it gives, or there is none. */
import fc from "fast-check";
import { expect, it } from "vitest";
import { code, oddProgram, PRELUDE, type Code } from "./odd-programs.js";
import { compareWithV8, extract, graphsOf, IMPORTS, runNatively } from "./test-support.js";

const digit = fc.nat(4).map(String);
const listName = fc.constantFrom("xs", "ys", "box.list");

/** Statements and expressions over the variables that `DECLARATIONS` has. `leaves` adds numbers, and `extra` statements. */
function language(leaves: Code[], extra: (parts: Record<"number" | "list" | "test" | "block", Code>) => Code[]): Code {
  return fc.letrec<Record<string, string>>((tie) => {
    const [number, list, test, block] = ["number", "list", "test", "block"].map((name) => tie(name)) as [
      Code,
      Code,
      Code,
      Code,
    ];
    const nested = (depthIdentifier: string, maxDepth: number, ...options: Code[]) =>
      fc.oneof({ depthIdentifier, maxDepth }, ...options);
    return {
      number: nested(
        "value",
        3,
        fc.oneof(digit, digit, fc.constantFrom("n", "box.count", "xs.length", "next()", "n++"), ...leaves),
        code`(${number} ${fc.constantFrom("+", "-", "*", "|", "&&", "||", "??")} ${number})`,
        code`(${test} ? ${number} : ${number})`,
        code`(${list}.at(${digit}) ?? -1)`,
        code`${list}.indexOf(${number})`,
        code`${list}.reduce((sum, x) => sum + x, ${number})`,
        code`(({ a = ${number}, ...rest }: any) => a + Object.keys(rest).length)({ ...${list} })`,
      ),
      list: nested(
        "value",
        3,
        listName,
        code`[${number}, ${number}]`,
        code`[...${list}, ${number}]`,
        code`${list}.map((x) => x + ${number})`,
        code`${list}.filter((x) => x > ${digit} || ${test})`,
        code`[...new Set(${list})].sort()`,
        code`(${test} ? ${list} : ${list})`,
        code`same(${list})`,
      ),
      test: nested(
        "value",
        3,
        fc.constantFrom("n > 1", "xs === ys"),
        code`${number} < ${number}`,
        code`${list}.includes(${number})`,
      ),
      statement: nested(
        "block",
        2,
        fc.oneof(
          code`n = ${number};`,
          code`box.count += ${number};`,
          code`${listName} = ${list};`,
          code`${list}.push(${number});`,
          code`${list}.pop();`,
          code`grow(${list});`,
          code`[n = 7, ...ys] = ${list};`,
        ),
        code`if (${test}) { ${block} } else { ${block} }`,
        code`for (const x of ${list}.slice(0, 3)) { n += x; if (${test}) ${fc.constantFrom("break", "continue")}; ${block} }`,
        code`for (let i = 0; i < 2; i++) { ${block} }`,
        code`{ const xs = ${fc.constantFrom("ys", "[9]")}; xs.push(n); }`,
        code`(() => { if (${test}) return; ${block} })();`,
        code`try { if (${test}) throw 1; ${block} } catch { ${block} } finally { n++; }`,
        code`switch (${number}) { case 1: ${block} case 2: n++; break; default: ${block} }`,
        ...extra({ number, list, test, block }),
      ),
      block: fc.array(tie("statement"), { minLength: 1, maxLength: 3 }).map((statements) => statements.join("\n")),
    };
  }).block!;
}

const DECLARATIONS = `let n = 1, ys = [2, 0], xs = [1, 2, 3];
const box = { list: [4], count: 0 };
const next = () => ++box.count, same = (list: number[]) => list;
function grow(list: number[]) { list.push(list.length); }`;

const wiring = language([], ({ number, list, block }) => {
  const node = code`nodes.at(-1 - ${digit})`;
  const calls = [
    code`nodes.push(this.a(${number}, ${list}));`,
    code`nodes.push(this.b({ from: ${node}, values: [${number}] }).rows);`,
    code`nodes.push(this.a.override({ retries: ${list}.length })());`,
    code`nodes.push(this.b.partial({ n }).expand({ x: [...${list}] }));`,
    code`chain(${node}, ${list}.slice(0, 2).map((x) => this.b(x)));`,
    code`nodes.push(group("g", () => { ${block} return nodes.at(-1); }));`,
    code`nodes.push(this.pair(${number}));`,
    code`nodes.push(match(this.a(), { yes: () => { ${block} }, no: () => ${number} }));`,
  ];
  return [...calls, ...calls];
});

const meddler = fc.constantFrom("meddle", "meddleUnseen");

/** A top level that reads the environment and calls a package, of which the compiler can follow only `meddle`. */
const doubtful = language([fc.constant("Number(process.versions.v8.length > 0)")], ({ list, block }) => [
  code`${meddler}(${list});`,
  code`${meddler}({ deep: [${list}] });`,
  code`${meddler}(() => { ${block} });`,
  code`${meddler}(() => ${list});`,
]);

const MEDDLE = `export function meddle(value) {
  if (typeof value === "function") return meddle(value());
  for (const part of Object.values(value ?? {})) if (typeof part === "object") meddle(part);
  if (Array.isArray(value)) value.push(8);
}
export const meddleUnseen = new Proxy(meddle, {});`;

function program(top: string, flow: string) {
  return {
    "node_modules/meddle/package.json": '{ "name": "meddle", "type": "module", "main": "index.js" }',
    "node_modules/meddle/index.js": MEDDLE,
    "dags/main.ts": `${IMPORTS} import { meddle, meddleUnseen } from "meddle";
      ${top}
      @dag() export class Main {
        @task() a(...args: any[]): any {}
        @task() b(...args: any[]): any {}
        @taskGroup() pair(this: Flow<Main>, n: number) { return this.b(this.a(n)); }
        flow(this: Flow<Main>) { const nodes: any[] = []; ${flow} }
      }`,
  };
}

/** Gives the share of the programs that built. */
async function compare(programs: fc.Arbitrary<Record<string, string>>): Promise<number> {
  const numRuns = Number(process.env.ORACLE_RUNS ?? 150);
  let built = 0;
  await fc.assert(
    fc.asyncProperty(programs, async (files) => {
      const { root, dags, shown } = await extract(files);
      built += dags.length;
      if (dags.length === 0) expect(shown).not.toEqual([]);
      else expect(graphsOf(dags.map(({ manifest }) => manifest))).toEqual(runNatively(root));
    }),
    { seed: Number(process.env.ORACLE_SEED ?? 20_270_102), numRuns, endOnFailure: true },
  );
  return built / numRuns;
}

it("builds random wiring to the graph that running it gives", async () => {
  const programs = wiring.map((flow) => program("", `${DECLARATIONS} ${flow} this.a(n, xs, ys, box);`));
  expect(await compare(programs)).toBeGreaterThan(0.9);
});

it("never trusts what code that it skipped has changed", async () => {
  const read = fc.constantFrom("n", "xs", "ys", "box.list", "box.count", "xs === ys");
  const programs = fc
    .tuple(doubtful, read)
    .map(([top, value]) => program(`${DECLARATIONS} ${top}`, `this.a(${value});`));
  const share = await compare(programs);
  expect(share).toBeGreaterThan(0.5);
  expect(share).toBeLessThan(1);
});

it("agrees with V8 on odd values, exceptions and the order of effects, or refuses for a true reason", async () => {
  const numRuns = Number(process.env.ORACLE_RUNS ?? 800);
  const programs = fc.sample(oddProgram, { seed: Number(process.env.ORACLE_SEED ?? 20_270_102), numRuns });
  const outcomes = await compareWithV8(PRELUDE, programs);
  expect(outcomes.filter(({ verdict }) => verdict === "wrong")).toEqual([]);
  expect(outcomes.filter(({ verdict }) => verdict === "agrees").length / numRuns).toBeGreaterThan(0.7);
});
