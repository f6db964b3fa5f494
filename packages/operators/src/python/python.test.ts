import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { signalOf } from "@taskflow/sdk/signals";
import { parseTimestamp } from "@taskflow/sdk/timestamp";
import fc from "fast-check";
import { beforeAll, expect, expectTypeOf, it } from "vitest";
import { z } from "zod";
import { temporaryFolder } from "../../../../test/support/project.js";
import { isRunning } from "../../../../test/support/running.js";
import { describeWith } from "../../../../test/support/servers.js";
import { enterTask } from "../../../../test/support/task-scope.js";
import { template } from "../template/template.js";
import { python, type PythonOptions } from "./python.js";

const folder = path.join(temporaryFolder(), "naïve py");
function write(name: string, text: string) {
  const file = path.join(folder, name);
  mkdirSync(path.dirname(file), { recursive: true });
  writeFileSync(file, text);
  return file;
}

const file = write(
  "steps.py",
  `\uFEFFimport asyncio, collections, dataclasses, datetime as dt, decimal, enum, logging, os, subprocess, sys, time, uuid
import taskflow

@dataclasses.dataclass
class Point:
    x: int
    at: dt.date

Pair = collections.namedtuple("Pair", "a b")
Colour = enum.Enum("Colour", {"RED": "red"})
AT_LOAD = os.environ.get("MODE")

def echo(value): return value
def evaluate(code): return eval(code)
def execute(code): exec(code)
def kinds(*values, **named): return [type(each).__name__ for each in values], named
async def later(n):
    await asyncio.sleep(0)
    return n + 1
def divide(n):
    return 1 / n
def stubborn(note):
    child = subprocess.Popen(["sleep", "100"])
    print(child.pid)
    try: time.sleep(100)
    finally: open(note, "w").write(str(os.getpid()))
`.replaceAll("\n", "\r\n"),
);
const call = (name: string, ...args: unknown[]) => python({ file, call: name, args });
const evaluate = (code: string, more: Partial<PythonOptions> = {}) =>
  python({ file, call: "evaluate", args: [code], ...more });

describeWith("python", "python", () => {
  it("gives Python its own types, and leaves out a keyword that is undefined", async () => {
    const args = [1, 1.5, 2 ** 60, 5n, new Date(0), Buffer.from("a"), new Set([[1]]), new Map([[1, 2]]), undefined, {}];
    expect(await python({ file, call: "kinds", args, kwargs: { a: template("{{ 1 + 1 }}"), b: undefined } })).toEqual([
      ["int", "float", "float", "int", "datetime", "bytes", "set", "dict", "NoneType", "dict"],
      { a: "2" },
    ]);
    expect(await call("later", 1)).toBe(2);
  });

  it("returns any value as it was sent", async () => {
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        fc.double(),
        fc.string({ unit: "binary" }),
        fc.constantFrom(
          null,
          true,
          "\ud800",
          { $: "date", v: 1 },
          { $: null },
          JSON.parse('{"__proto__":1}') as object,
          10n ** 5000n,
        ),
        fc.bigInt().filter((n) => !Number.isSafeInteger(Number(n))),
        fc.date({ min: new Date("0001-01-01"), max: new Date("9999-12-31"), noInvalidDate: true }),
        fc.uint8Array().map((bytes) => Buffer.from(bytes)),
        fc.array(fc.string()).map((items) => new Set(items)),
        fc.array(tie("value"), { maxLength: 3 }),
        fc
          .array(fc.tuple(fc.integer(), tie("value")), { minLength: 1, maxLength: 3 })
          .map((entries) => new Map(entries)),
        fc.dictionary(fc.string(), tie("value"), { maxKeys: 3 }),
      ),
    }));
    const sameBack = fc.asyncProperty(value, async (each) => {
      expect(await call("echo", each)).toEqual(each);
    });
    await fc.assert(sameBack, { seed: 1, numRuns: 400 });
  });

  it.each([
    ["Point(2**64, dt.date(2024, 2, 29))", { x: 2n ** 64n, at: new Date("2024-02-29") }],
    ["dt.datetime(1969, 1, 1, 0, 0, 0, 1999)", new Date("1969-01-01T00:00:00.001Z")],
    ["dt.datetime(2024, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=2)))", new Date("2023-12-31T22:00Z")],
    ["Pair(Colour.RED, frozenset([(1, 2)]))", { a: "red", b: new Set([[1, 2]]) }],
    [
      "decimal.Decimal('0.10'), dt.timedelta(seconds=2), uuid.UUID(int=0)",
      ["0.10", 2000, "00000000-0000-0000-0000-000000000000"],
    ],
    ["collections.Counter('aab')", { a: 2, b: 1 }],
  ])("returns %s", async (code, expected) => {
    expect(await evaluate(code)).toEqual(expected);
  });

  it("names the place of a value that cannot cross", async () => {
    const loop: unknown[] = [];
    loop.push(loop);
    await expect(call("echo", { rows: [() => 1] })).rejects.toThrow("args[0].rows[0] is a function");
    await expect(call("echo", loop)).rejects.toThrow("args[0] contains itself");
    await expect(call("echo", new Set([{}]))).rejects.toThrow("cannot have an object in a set");
    await expect(evaluate("{'rows': [1, object()]}")).rejects.toThrow("result['rows'][1] is of type object");
    await expect(evaluate("(lambda a: a.append(a) or a)([])")).rejects.toThrow("result contains itself");
  });

  it("checks and types the result, with a small integer as a bigint where the schema asks", async () => {
    const result = z.object({ ids: z.array(z.bigint()) });
    const found = await python({ file, call: "evaluate", args: ["{'ids': [1, 2**70]}"], result });
    expectTypeOf(found).toEqualTypeOf<{ ids: bigint[] }>();
    expect(found).toEqual({ ids: [1n, 2n ** 70n] });
    await expect(python({ file, call: "echo", args: [{ ids: ["a"] }], result })).rejects.toThrow("result.ids.0");
  });

  it("logs all that a call prints, in order, before it returns", async () => {
    const task = enterTask();
    const code = `print("é"); print("b", file=sys.stderr); os.system("echo c >/dev/stderr"); logging.getLogger("x").info("d"); print("e" * 300000, end="\\0")`;
    await call("execute", code);
    expect(task.log).toBe(`é\nb\nc\nINFO x: d\n${"e".repeat(300_000)}\0`);
    expect(task.rendered).toEqual([`${file}: execute`]);
  });

  it("throws an exception with its traceback, and says how a process ended", async () => {
    await expect(call("divide", 0)).rejects.toMatchObject({
      type: "ZeroDivisionError",
      message: expect.stringMatching(
        /^ZeroDivisionError: division by zero\nTraceback.*\n {2}File ".*steps.py", line 21, in divide\n {4}return 1 \/ n/,
      ),
    });
    await expect(call("divid")).rejects.toThrow(/has no function "divid". It has: .*divide/);
    await expect(call("execute", "import nowhere")).rejects.toThrow(/No module named 'nowhere'. Install it for \//);
    await expect(evaluate("sys.exit(0)")).rejects.toThrow("sys.exit(0) was called");
    await expect(python({ file: write("bad.py", "def f(:"), call: "f" })).rejects.toThrow(/SyntaxError[^]*line 1/);
    await expect(evaluate("os._exit(3)")).rejects.toThrow("exited with code 3");
    await expect(evaluate("os.kill(os.getpid(), 9)")).rejects.toThrow("killed with SIGKILL");
    expect(await call("echo", 1)).toBe(1);
  });

  it("reads the context, Variables and connections, masks their secrets, and ends the task", async () => {
    enterTask({
      params: { day: new Date(0) },
      variables: { api_token: "hunter22" },
      connections: { db: "postgres://a:s3cret@h/x" },
    });
    const code =
      "(c := taskflow.context()).task_id, c.params, c.data_interval.end, taskflow.connection('db').port, taskflow.variable.get('no', 5)";
    expect(await evaluate(code)).toEqual(["load", { day: new Date(0) }, new Date("2024-03-31T06:00Z"), null, 5]);
    const leak = "raise ValueError(taskflow.variable.get('api_token') + ' ' + taskflow.connection('db').password)";
    await expect(call("execute", leak)).rejects.toThrow("ValueError: *** ***");
    await expect(evaluate("taskflow.variable.get('no')")).rejects.toThrow('Variable "no" is not set');
    const swallowed = "try: taskflow.skip('nothing new')\nexcept: pass";
    expect(await call("execute", swallowed).catch(signalOf)).toEqual({ type: "skip", message: "nothing new" });
    expect(await evaluate("taskflow.not_yet('5s')").catch(signalOf)).toEqual({ type: "notYet", every: 5000 });
  });

  it("stays warm, undoes what a call changed, and never serves another environment or an older file", async () => {
    const pid = await evaluate("os.getpid()");
    await call("execute", "os.environ['LEAK'] = '1'; os.chdir('/'); sys.stdout = None");
    expect(await evaluate("os.getpid(), os.getenv('LEAK'), os.getcwd(), bool(sys.stdout)")).toEqual([
      pid,
      null,
      process.cwd(),
      true,
    ]);
    expect(await evaluate("AT_LOAD", { env: { MODE: "b" } })).toBe("b");
    const own = (await evaluate("os.getpid()", { fresh: true })) as number;
    await expect.poll(() => own !== pid && !isRunning(own)).toBe(true);
    for (const n of [1, 22])
      expect(await python({ file: write("edited.py", `def f(): return ${n}`), call: "f" })).toBe(n);
  });

  it("gives each of many calls at once its own answer", async () => {
    const light = write("light.py", "def echo(n): return n");
    const numbers = Array.from({ length: 40 }, (_, n) => n);
    expect(await Promise.all(numbers.map((n) => python({ file: light, call: "echo", args: [n] })))).toEqual(numbers);
  });

  it("is stopped with its children, after its finally blocks", async () => {
    const task = enterTask();
    const note = path.join(folder, "note");
    const stopped = call("stubborn", note).catch((error: unknown) => error);
    await expect.poll(() => task.log).toMatch(/\d\n/);
    task.abort.abort(new Error("timed out"));
    expect(await stopped).toMatchObject({ message: "timed out" });
    expect([Number(readFileSync(note, "utf8")), parseInt(task.log)].map(isRunning)).toEqual([false, false]);
    expect(task.log).toContain("in stubborn");
  });

  it("imports the modules beside a file, also within a package", async () => {
    write("lib/__init__.py", "");
    write("lib/base.py", "N = 2");
    write("lib/deep/__init__.py", "");
    write("lib/deep/near.py", "N = 3");
    const main = write(
      "lib/deep/main.py",
      "from .. import base\nimport near, lib.base\ndef f(): return base.N * near.N * lib.base.N",
    );
    expect(await python({ file: main, call: "f" })).toBe(12);
  });

  it("runs in a virtualenv with nothing installed, and names an interpreter that is missing", async () => {
    const interpreter = path.join(folder, "env");
    await expect(evaluate("1", { interpreter })).rejects.toThrow(`python3 -m venv ${interpreter}`);
    execFileSync("python3", ["-m", "venv", "--without-pip", interpreter]);
    expect(await evaluate("sys.prefix, os.environ['VIRTUAL_ENV']", { interpreter })).toEqual([
      interpreter,
      interpreter,
    ]);
    await expect(evaluate("1", { interpreter: "python0" })).rejects.toThrow(
      '"python0" could not start (ENOENT). Install it',
    );
    await expect(python({ file: "py/no.py", call: "f" })).rejects.toThrow('no Python file "py/no.py"');
  });

  it("keeps a timestamp's microseconds both ways", async () => {
    const file = write("later.py", "import datetime\ndef f(at): return at + datetime.timedelta(microseconds=1)");
    const later = await python({ file, call: "f", args: [parseTimestamp("1969-01-01T00:00:00.123045Z")] });
    expect((later as Date).toISOString()).toBe("1969-01-01T00:00:00.123046Z");
  });

  it("asks for uv if a file declares its dependencies", async () => {
    const declaring = write("declaring.py", "# /// script\n# dependencies = []\n# ///\ndef f(): return 1");
    await expect(python({ file: declaring, call: "f", env: { PATH: folder } })).rejects.toThrow("pip install uv");
    expect(await python({ file: declaring, call: "f", interpreter: "python3" })).toBe(1);
    const marked = write("marked.py", "\uFEFF# /// script\n# ///\ndef f(): return 1");
    await expect(python({ file: marked, call: "f" })).rejects.toThrow("Put a blank line before");
  });
});

describeWith(["python", "uv"], "python, through uv", () => {
  const env = { UV_CACHE_DIR: path.join(folder, "cache"), UV_OFFLINE: "1", UV_NO_CONFIG: "1", UV_FIND_LINKS: folder };
  const declaring = (name: string) =>
    write(
      `uses_${name}.py`,
      `# /// script\n# dependencies = ["${name}"]\n# ///\nimport ${name}\ndef f(): return ${name}.N`,
    );

  beforeAll(() => {
    write("wheel/tiny.py", "N = 7");
    write("wheel/tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n");
    write("wheel/tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
    write("wheel/tiny-1.0.dist-info/RECORD", "");
    const zip = ["-m", "zipfile", "-c", "../tiny-1.0-py3-none-any.whl", "tiny.py", "tiny-1.0.dist-info"];
    execFileSync("python3", zip, { cwd: path.join(folder, "wheel") });
  });

  it("installs what a file declares, and says what it cannot", async () => {
    enterTask();
    expect(await python({ file: declaring("tiny"), call: "f", env })).toBe(7);
    expect(existsSync(env.UV_CACHE_DIR)).toBe(true);
    await expect(python({ file: declaring("absent"), call: "f", env })).rejects.toThrow(
      /uv could not install[^]*absent/,
    );
  });
});
