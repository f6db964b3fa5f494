/**
 * Random JavaScript that applies every kind of operation to every kind of value, and logs all that it can observe:
 * results, exceptions, and the order in which getters, conversions and iterators run.
 */
import fc from "fast-check";

export type Code = fc.Arbitrary<string>;

/** Code with random parts. */
export function code(text: TemplateStringsArray, ...parts: Code[]): Code {
  return fc.tuple(...parts).map((values) => String.raw({ raw: text }, ...values));
}

/** One of the pieces between the bars. */
const pick = (options: string): Code => fc.constantFrom(...options.split(/\s+\|\s+/).map((each) => each.trim()));
const some = (part: Code, most: number, between: string): Code =>
  fc.array(part, { maxLength: most }).map((parts) => parts.join(between));

/** What each program starts with. `log` is what the two engines must agree on. */
export const PRELUDE = `
const log = [];
function show(value, depth = 0) {
  if (typeof value === "function") return "function " + (depth ? "" : value.length + String(typeof value.name === "string" && value.name));
  if (typeof value !== "object" || value === null) return typeof value + (Object.is(value, -0) ? "-0" : String(value));
  if (value instanceof Error) return value.name;
  const tag = Object.prototype.toString.call(value);
  return depth > 1 ? tag : tag + Object.keys(value).map((key) => key + ":" + show(value[key], depth + 1)).join();
}
function note(name, value) { log.push(name); return value; }
function raise() { throw new RangeError(); }
function observe(work) { try { log.push(show(work())); } catch (error) { log.push("threw " + show(error)); } }
let a = 1, b = { x: 1, y: [2] };
`;

const primitive = pick(
  `undefined | null | 0 | 1 | 2 | -1 | 1.5 | NaN | "" | "x" | "a,b" | "1" | true | 2n | Symbol.iterator`,
);
const key = pick(`"x" | "y" | "length" | 0 | "name" | "prototype" | "caller" | "extra" | "toString" | "size"`);
const assigning = pick(`= | = | += | ??= | &&= | ||=`);
const comparing = pick(`+ | - | < | == | === | in | instanceof | ** | ?? | &&`);

/** Left out, so that a seed gives the same programs on each version of Node.js. */
const AFTER_NODE_20 =
  /^(groupBy|fromAsync|(isR|r)awJSON|union|intersection|(symmetricD|d)ifference|is(Subset|Superset)Of|isDisjointFrom|getOrInsert.*)$/;

/** The functions of the built-ins, whether or not a build runs them. */
const functionsOf = (holders: string): Code =>
  fc.constantFrom(
    ...holders.split(" ").flatMap((path) => {
      const holder = path
        .split(".")
        .reduce((object, name) => Reflect.get(object, name) as object, globalThis as object);
      const isFunction = (name: string): boolean =>
        typeof Object.getOwnPropertyDescriptor(holder, name)!.value === "function";
      return Object.getOwnPropertyNames(holder)
        .filter((name) => isFunction(name) && !AFTER_NODE_20.test(name))
        .sort()
        .map((name) => `${path}.${name}`);
    }),
  );
const staticFunction = functionsOf("Object Array JSON Number String Date Symbol");
const method = functionsOf(
  "Array.prototype String.prototype Object.prototype Map.prototype Set.prototype RegExp.prototype Function.prototype",
);
const builtinClass = pick("Map | Set | WeakMap | Array | Error | Date | RegExp | Object | String | Number");

/** Code that a build cannot follow. The oracle's `require` throws, and its environment has only `SET`. */
const doubtful = pick(
  `process.env.SET | process.env.UNSET | missingGlobal | require("missing-package") | process.env.UNSET.x`,
);

const parts = fc.letrec<Record<"value" | "result" | "pattern" | "fn" | "klass" | "operation" | "statement", string>>(
  (tie) => {
    const [value, result, pattern, fn, klass, operation, statement] = (
      ["value", "result", "pattern", "fn", "klass", "operation", "statement"] as const
    ).map((name) => tie(name)) as [Code, Code, Code, Code, Code, Code, Code];
    const nested = (...options: Code[]): Code =>
      fc.oneof({ depthIdentifier: "value", maxDepth: 3, depthSize: "medium" }, ...options);
    const args = some(value, 3, ", ");
    const step = fc.oneof(
      code`({ get done() { return note("done", n++ > 1); }, get value() { return note("value", ${result}); } })`,
      code`({ done: n++ > 1, value: ${value} })`,
      code`(n++ > 0 ? { done: true } : ${primitive})`,
    );
    const iterable = code`{ [Symbol.iterator]() { let n = 0; return { next: () => note("next", ${step}), ${fc.oneof(
      code`return: () => note("return", ${fc.oneof(fc.constant("{}"), result)})`,
      pick("return: null | other: 1"),
    )} }; } }`;
    const generated = code`(function* (p = note("default")) { ${some(
      fc.oneof(
        code`yield ${result};`,
        code`yield* ${fc.oneof(iterable, value)};`,
        pick(
          `note("between"); | yield [1, 2]; | return 1; | if (process.env.SET) yield a++; | try { yield 3; } finally { note("finally"); }`,
        ),
      ),
      3,
      " ",
    )} })()`;
    const name = pick(`x | #p | ["y"] | [note("key", "x")]`);
    const member = code`${fc.constantFrom("", "", "", "static ")}${fc.oneof(
      code`${pick(`x | y | [note("key", "y")]`)} = ${result};`,
      code`${pick("x | m | toString")}() { return ${fc.oneof(result, pick("super.x | new.target | this.x"))}; }`,
      code`get ${name.filter((each) => each !== "#p")}() { return note("get", ${result}); }`,
      code`set ${name.filter((each) => each !== "#p")}(v) { note("set"); }`,
    )}`;
    const privateMember = pick(`#p = 1; | #p() {} | get #p() { return note("get #p", 2); } | set #p(v) { this.y = v; }
    | get #p() { return this.y; } set #p(v) { this.y = note("set #p", v); } | static #p = 3;`);
    const privateUse = fc.oneof(
      pick("this.#p | #p in this | this.#p() | this.#p++ | ([this.#p] = [4])"),
      code`(this.#p ${assigning} ${value})`,
      code`#p in (${value})`,
    );
    const constructorOf = (calls: string): Code =>
      fc.oneof(
        fc.constant(""),
        code`constructor(p = note("default")) { ${pick(calls)} ${fc.oneof(pick("; | ; | Object.freeze(this);"), code`return ${value};`)} }`,
      );
    const body = code`${some(member, 2, " ")} ${privateMember} use() { return ${privateUse}; }`;
    const parameters = fc.oneof(pick("p | p, q = () => a | ...p | p = q, q | p = a"), code`${pattern} = ${value}`);
    return {
      value: nested(
        fc.oneof(
          primitive,
          pick(
            `a | b | [1, 2] | [[1, 2]] | [, 3] | "abc" | /a/g | new Map([[1, 2]]) | new Set([1]) | [1, 2].values() | Object.create(null) | Object.freeze({ x: 1 }) | new Date(0)`,
          ),
        ),
        primitive,
        code`[${args}]`,
        code`({ ${pick("x | y | length | 0 | __proto__")}: ${value} })`,
        code`({ get ${pick("x | length | 0 | 1")}() { return note("get", ${result}); }, set y(v) { note("set"); }, 1: 2 })`,
        code`({ ${pick("valueOf | toString | toJSON | [Symbol.toPrimitive]")}() { return note("convert", ${result}); } })`,
        code`(${iterable})`,
        fn,
      ),
      result: fc.oneof(value, primitive, pick("raise() | ++a")),
      pattern: nested(
        pick("[] | [p] | [, p] | [...p] | [p, q] | {} | { x: p } | { x: p, ...q }"),
        code`[p = ${result}]`,
        code`{ [${value}]: p = ${result} }`,
        code`[${pattern}]`,
      ),
      fn: nested(
        pick(
          `((x) => note("call", x)) | (function (x, y) { return note("call", this); }) | (async () => {}) | (function* () {}) | String`,
        ),
        code`((${parameters}) => ${result})`,
        code`(function (${parameters}) { ${fc.constantFrom("", "const a = 5;", "var a = 6;", "var p;")} return ${pick(
          "typeof q === 'function' && q() | typeof p | arguments | arguments.length | new.target | this",
        )}; })`,
        code`${fn}.bind(${args})`,
        klass,
      ),
      klass: nested(
        code`(class { ${constructorOf(";")} ${body} })`,
        code`(class extends ${fc.oneof(builtinClass, fn, klass, pick("null | b"))} { ${constructorOf("super(); | super(); | super(p); | super(process.env.SET); this.x = 1; | super(); super(); | this.x; | ;")} ${body} })`,
      ),
      operation: fc.oneof(
        code`(${value}) ${comparing} (${value})`,
        code`${pick("- | + | ~ | ! | typeof")} (${value})`,
        code`(${value})${pick("[ | ?.[")}${fc.oneof(key, value)}]`,
        code`(${value})[${fc.oneof(key, value)}] ${assigning} ${result}`,
        code`delete (${value})[${key}]`,
        code`\`\${${value}}\``.map((text) => text.replaceAll("\\`", "`").replace("\\$", "$")),
        code`[...${fc.oneof(value, generated)}]`,
        code`${pick("Array.from | new Set | Object.fromEntries")}(${generated})`,
        code`({ ...${value}, [${value}]: ${fn} })`,
        code`(${fc.oneof(fn, value)})(${args})`,
        code`new (${fc.oneof(fn, builtinClass)})(${args})`,
        code`new (${klass})(${args})${pick(".use() | .use() | .x | .m() | .y")}`,
        code`((made) => [made.use(), made])(new (${klass})())`,
        code`${fc.oneof(staticFunction, pick("Object.fromEntries | Array.from | Object.assign"))}(${args})`,
        code`${method}.call(${value}, ${args})`,
        code`${method}.call(${pick(`[3, 1, 2] | "abc" | new Map([[1, 2]])`)}, ${args})`,
        code`Object.defineProperty(${value}, ${key}, { ${pick("value: 1 | get: () => note('get', 1), enumerable: true | writable: false")} })`,
        code`(() => { let p, q; ${fc.oneof(code`(${pattern} = ${value});`, code`[${pick("b.x | note('target', b).y | b[raise()]")}] = ${value};`)} return [p, q]; })()`,
        code`(() => { ${statement} })()`,
      ),
      statement: fc.oneof(
        { depthIdentifier: "statement", maxDepth: 2 },
        code`${pick("const | let | var")} ${pattern} = ${value}; log.push(typeof p);`.map((text) => `{ ${text} }`),
        code`for (const ${fc.oneof(pick("p | p | a"), pattern)} of ${fc.oneof(iterable, generated, value, pick("[() => a]"))}) { note("round"); ${pick("; | break; | continue; | raise(); | return 1; | log.push(show(a()));")} }`,
        code`for (const p in ${value}) log.push(p);`,
        code`try { ${statement} note("tried"); } catch { note("caught"); }`,
        code`try { ${statement} } finally { ${pick("note('finally'); | return 2;")} }`,
        code`try { (${doubtful}); a = 7; } ${pick("catch {} | catch { a = 8; } | finally { return a; }")}`,
        code`log.push(show(${operation}));`,
      ),
    };
  },
);

const builtinHolder = pick(
  "Array.prototype | String.prototype | Map.prototype | Function.prototype | Object | Math | globalThis.Array.prototype",
);
const addition = fc.oneof(
  code`${builtinHolder}.${pick("extra | toJSON")} ${pick("= | ??=")} function () { return 9; };`,
  code`Object.defineProperty(${builtinHolder}, "extra", { value: () => 9 });`,
);

/** A statement of the top level that a build skips, or that changes a built-in, or that leaves a value in the module. */
const preparation = fc.oneof(
  code`class Kept extends ${builtinClass} {}`,
  code`const kept = ${fc.oneof(parts.klass, parts.value)};`,
  code`${fc.constantFrom("", "if (process.env.SET) ")}${addition}`,
  code`b = ${parts.value}; if (process.env.SET) try { ${fc.oneof(
    pick(
      "[...b]; | `${b}`; | +b; | b.extra = 1; | b.y = 2; | ({ ...b }); | for (const p of b); | delete b.x; | JSON.stringify(b);",
    ),
    code`(${parts.operation});`,
  )} } catch {}`,
);

const reading =
  pick(`[].extra?.() | "".extra?.() | "extra" in new Map() | Object.extra?.() | Math.extra?.() | raise.extra?.()
  | JSON.stringify([new Map()]) | (() => { const keys = []; for (const p in [1]) keys.push(p); return keys; })() | [a, b] | b?.extra | [...b]`);

/** Statements to follow `PRELUDE`. */
export const oddProgram: Code = fc.oneof(
  { weight: 5, arbitrary: code`observe(() => (${parts.operation}));` },
  { weight: 2, arbitrary: code`observe(() => { ${parts.statement} });` },
  { weight: 2, arbitrary: code`${preparation} observe(() => (${reading}));` },
  { weight: 1, arbitrary: code`(${parts.operation});` },
  // Outside a `try`, what is unknown must not be taken for something that throws.
  {
    weight: 1,
    arbitrary: code`(${parts.operation});`.map((text) =>
      text.replaceAll(/"(x|1|abc)"(?!:)|\btrue\b/g, "process.env.SET"),
    ),
  },
);
