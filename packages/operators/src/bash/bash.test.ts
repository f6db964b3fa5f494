import { readFileSync } from "node:fs";
import { signalOf } from "@taskflow/sdk/signals";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { temporaryFolder } from "../../../../test/support/project.js";
import { isRunning } from "../../../../test/support/running.js";
import { enterTask } from "../../../../test/support/task-scope.js";
import { template } from "../template/template.js";
import { bash, BashError } from "./bash.js";

describe("bash", () => {
  it("gives the last line, or all of stdout, and logs both streams", async () => {
    const task = enterTask();
    expect(await bash`echo one; echo two; echo warning >&2`).toBe("two");
    expect(task.log.split("\n").sort()).toEqual(["", "one", "two", "warning"]);
    expect(await bash({ output: "all" })`printf 'a\nb\n'`).toBe("a\nb");
    expect(await bash`seq 200000`).toBe("200000");
    expect(await bash`true`).toBe("");
  });

  it("lets a script and its children open their output by name", async () => {
    const task = enterTask();
    const script = bash({ output: "all" })`set -e; echo a >/dev/stderr; echo b >/dev/stdout; echo c | tee /dev/stderr`;
    expect(await script).toBe("b\nc");
    expect(task.log.split("\n").sort()).toEqual(["", "a", "b", "c", "c"]);
  });

  it("runs without a temporary folder", async () => {
    enterTask();
    vi.stubEnv("TMPDIR", `${temporaryFolder()}/none`);
    onTestFinished(() => void vi.unstubAllEnvs());
    const numbers = Array.from({ length: 10 }, (_, index) => String(index));
    expect(await Promise.all(numbers.map((number) => bash`echo ${number}`))).toEqual(numbers);
  });

  it("makes a list into separate words outside quotes", async () => {
    enterTask();
    const files = ["a b", "*", ""];
    expect(await bash`set -u; printf '<%s>' ${files} ${[]} "${files}"`).toBe("<a b><*><><a b * >");
    expect(await bash(template("printf '<%s>' {{ files }} {{ files | join(' ') }}", { files }))).toBe(
      "<a b><*><>".repeat(2),
    );
  });

  it("prints dates as ISO and objects as JSON, and takes raw code and templates", async () => {
    enterTask();
    expect(await bash`echo ${new Date(0)} ${{ a: 1n }} ${template("{{ ds }}")} ${bash.raw("| tr a b")}`).toBe(
      '1970-01-01T00:00:00.000Z {"b":1} 2024-03-31',
    );
  });

  it("keeps the backslashes that JavaScript has no use for", async () => {
    enterTask();
    expect(await bash`x=a.b; echo "\"\${x}\"" | sed -E 's/(a)\./\1\\\\/'`).toBe('"a\\b"');
  });

  it("takes large values, and hands none to its children", async () => {
    enterTask();
    expect(await bash`printf %s ${"é".repeat(500_000)} | wc -c | tr -d ' '`).toBe("1000000");
    expect(await bash({ output: "all" })`: ${"hidden-value"}; env`).not.toContain("hidden-value");
  });

  it("takes env and cwd, as text or templates", async () => {
    const cwd = temporaryFolder();
    enterTask({ params: { cwd, user: "a 'b'" } });
    const env = { WHO: template("{{ params.user }}"), N: 3, HOME: undefined };
    expect(await bash({ env, cwd: template("{{ params.cwd }}") })`echo "$WHO $N [$HOME] $PWD"`).toBe(
      `a 'b' 3 [] ${cwd}`,
    );
    await expect(bash({ cwd: `${cwd}/none` })`true`).rejects.toThrow("not a folder");
    await expect(bash({ env: { PATH: cwd } })`true`).rejects.toThrow("Install bash");
  });

  it("fails with a pipeline's status and the end of stderr, masked", async () => {
    const task = enterTask({ variables: { api_token: "s3cr3t-value" } });
    const failure = bash(template("(echo bad {{ var.value.api_token }} >&2; exit 3) | cat"));
    await expect(failure).rejects.toThrow(BashError);
    await expect(failure).rejects.toMatchObject({
      exitCode: 3,
      message: "The command failed with exit code 3:\nbad ***",
    });
    expect(task.rendered).toHaveLength(1);
    await expect(bash`kill -KILL $$`).rejects.toThrow("ended by SIGKILL");
    await expect(bash`if ${"a"}`).rejects.toThrow("syntax error");
  });

  it("masks a secret in the forms that tracing and urlencode give it", async () => {
    enterTask({ variables: { api_token: "it's a/b (hunter22)" } });
    const script = template("set -x; false {{ var.value.api_token }} {{ var.value.api_token | urlencode }}");
    await expect(bash(script)).rejects.toThrow("false '***' ***");
  });

  it("skips the task on status 99", async () => {
    expect(signalOf(await bash`exit 99`.catch((error: unknown) => error))?.type).toBe("skip");
  });

  it.runIf(process.platform === "linux")("stays in this process group", async () => {
    enterTask();
    const group = (stat: string) => stat.replace(/.*\) /, "").split(" ")[2];
    expect(group(await bash`cat /proc/self/stat`)).toBe(group(readFileSync("/proc/self/stat", "utf8")));
  });

  it("streams output, and on an abort ends its children, also those that ignore SIGTERM", async () => {
    const task = enterTask();
    const running = bash`trap '' TERM; (sleep 600 & echo $!; wait) & wait`;
    await expect.poll(() => task.log).toMatch(/^\d+\n/);
    task.abort.abort(new Error("timed out"));
    await expect(running).rejects.toThrow("timed out");
    await expect.poll(() => isRunning(parseInt(task.log))).toBe(false);
    await expect(bash`true`).rejects.toThrow("timed out");
  });

  it("gives no later script the output of a child that escaped an abort", async () => {
    const task = enterTask();
    const running = bash`(timeout 60 bash -c 'echo $$; while echo stray; do sleep 0.01; done' &); sleep 600`;
    await expect.poll(() => task.log).toContain("stray");
    task.abort.abort(new Error("cancelled"));
    await expect(running).rejects.toThrow("cancelled");
    enterTask();
    const own = await Promise.all([1, 2, 3, 4].map((n) => bash({ output: "all" })`sleep 0.05; echo ${n}`));
    expect(own).toEqual(["1", "2", "3", "4"]);
    await expect.poll(() => isRunning(parseInt(task.log))).toBe(false);
  });
});
