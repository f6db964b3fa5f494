import { existsSync } from "node:fs";
import path from "node:path";
import fc from "fast-check";
import { beforeEach, describe, expect, it } from "vitest";
import { temporaryFolder } from "../../../../test/support/project.js";
import { enterTask } from "../../../../test/support/task-scope.js";
import { awkwardText } from "../../../../test/support/texts.js";
import { template } from "../template/template.js";
import { bash } from "./bash.js";

/** Each script gives the value, written §, to `show`. The second item is what `show` gets, if not just the value. */
const CONTEXTS: [script: string, expected?: string][] = [
  ["show §"],
  ["show a§b§", "a§b§"],
  ['show "§"'],
  ['show "it\'s \\"§\\""', 'it\'s "§"'],
  ["show '§'"],
  ["show '\"$x \\§'", '"$x \\§'],
  ["show $'\\'\\t§\\t'", "'\t§\t"],
  ["show $'\\§'", "\\§"],
  ['show $"§"'],
  ["show $§", "$§"],
  ['show "$§ \\§ \\\\§ \\$§"', "$§ \\§ \\§ $§"],
  ['x=1; show $x§"$x§"', "1§1§"],
  ['x=§; show "$x"'],
  ['export x=§; show "$x"'],
  ['f() { local x=§; show "$x"; }; f'],
  ['x=(a § # it\'s\n b); show "${x[1]}"'],
  ['x[1+1]=§; show "${x[2]}"'],
  ['declare -A m; k=a§; m[$k]=1; m[a§]=§; show "${m[a§]}"'],
  ["show a[§]=b", "a[§]=b"],
  ['for x in §; do show "$x"; done'],
  ["show ${unset:-§}"],
  ['show "${unset:-§}"'],
  ['show "${unset:-"§"}"'],
  ["show ${unset:-'§'}"],
  ['x=a§; show "${x%§}§"', "a§"],
  ['x=-; show "${x/-/§}"'],
  ['show "$(printf %s. §)"', "§."],
  ['show "$(printf %s. "$(printf %s. \'§\')")"', "§.."],
  ['show "$(case a in (b) ;; a) printf %s. §;; esac)§"', "§.§"],
  ['show "$( (printf %s §); printf . # ) "\n)§"', "§.§"],
  ['show "$((printf %s §); printf .)"', "§."],
  ['show "`printf %s. §`"', "§."],
  ['show "`printf %s. "§"`"', "§."],
  ["x=`printf %s. '§'`; show \"$x\"", "§."],
  ['show "$((1 << 2))§"', "4§"],
  ["(( 1 << 2 )); show §"],
  ["# it's §\nshow § # \"§"],
  ["show a#'§'", "a#§"],
  ['show "$#§"', "0§"],
  ["show \\\n §"],
  ["case § in §) show §;; esac"],
  ["[[ § == § && ( a§ =~ ^a§$ || 1 -eq 2 ) ]] && show §"],
  ["[ a§ = a§ ] && show §"],
  ["pipe <<< §", "§\n"],
  ["pipe < <(printf %s §)"],
  ["pipe <<EOF\n'§' \"§\" $§ \\§ $(printf %s. §)${unset:-§}\nEOF", "'§' \"§\" $§ \\§ §.§\n"],
  ["pipe <<-EOF\n\t§\n\tEOF", "§\n"],
  ["pipe <<'EOF'\n$x `a` \\ \\\n'§' $§ \\§\nEOF", "$x `a` \\ \\\n'§' $§ \\§\n"],
  ['pipe <<-"E F"\n\t$x §\n\tE F', "$x §\n"],
  ["cat <<A <<\\B | pipe\nit's §\nA\n$§\nB", "$§\n"],
  [": <<'EOF'\nit's\nEOF\nshow §"],
  ["show \"$(cat <<'EOF'\n)$x §.\nEOF\n)\"", ")$x §."],
  ["sh -c 'printf %s \"$1\"' sh § | pipe"],
];

const HELPERS = `show() { [ $# = 1 ] && printf '%s\\0' "$1"; }; pipe() { cat; printf '\\0'; }\n`;

const run = (script: string, value: unknown) =>
  bash({ output: "all" })(template(script.replaceAll("§", "{{ value }}"), { value }));

describe("a value in a shell command", () => {
  beforeEach(() => void enterTask());

  it("comes back unchanged from every quoting context", async () => {
    const script = HELPERS + CONTEXTS.map(([context]) => context).join("\n");
    const roundTrip = fc.asyncProperty(awkwardText, async (value) => {
      const shown = (await run(script, value)).split("\0");
      expect(CONTEXTS.map(([context], index) => [context, shown[index]])).toEqual(
        CONTEXTS.map(([context, expected = "§"]) => [context, expected.split("§").join(value)]),
      );
    });
    await fc.assert(roundTrip, { seed: 5, numRuns: 60, examples: [[""], ["*"], ["a b"]] });
  });

  it("reaches another shell with its function, from every quoting context", async () => {
    const script = `${HELPERS}all() {\n${CONTEXTS.map(([context]) => context).join("\n")}\n}\nexport -f all show pipe; bash -c all`;
    const roundTrip = fc.asyncProperty(awkwardText, async (value) => {
      const shown = (await run(script, value)).split("\0");
      expect(CONTEXTS.map(([context], index) => [context, shown[index]])).toEqual(
        CONTEXTS.map(([context, expected = "§"]) => [context, expected.split("§").join(value)]),
      );
    });
    await fc.assert(roundTrip, { seed: 5, numRuns: 15, examples: [[""], ["\x01\x7f'é"]] });
  });

  it.each([
    `f() { echo §/"$1"; }; export -f f; echo etc | xargs -n1 bash -c 'f "$1"' _`,
    `function f\n{\n  { :; }; echo "$(echo §)/$1"\n}\nenv -i bash -c "$(declare -f f); f etc"`,
    `set -ea; function my-f() ( case a in (b) ;; a) echo §/$1;; esac ); bash -c 'my-f etc'`,
    `f() { g() { echo §/$1; }; export -f g; }; f; bash -c 'g etc'`,
    `f() { cat <<EOF; }\n$(echo §)/$1\nEOF\ntypeset -fx f; bash -c 'f etc'`,
    `f() { [ $? = 3 ] && echo §/etc; }; export -f f; bash -c '(exit 3); f'`,
  ])("arrives in %j", async (script) => {
    expect(await run(script, "/srv/it's")).toBe("/srv/it's/etc");
    expect(await run(script, ["a", "b"])).toMatch(/^a b\/etc$/);
  });

  it("goes to another shell only with its own function, and never as nothing", async () => {
    const script = bash({
      output: "all",
    })`f() { echo ${"inner"}; }; export -f f; : ${"outer"}; env; ps -o args= $$ || :`;
    expect((await script).match(/inner|outer/g)).toEqual(["inner"]);
    await expect(run("f() { echo; } > §; export -f f", "a")).rejects.toThrow("inside { ... }");
    await expect(run("f() if :; then echo §; fi; export -f f", "a")).rejects.toThrow("inside { ... }");
    await expect(run("f() { echo §; }; share=export; $share -f f; bash -c f", "a")).rejects.toThrow("did not reach");
  });

  const EVALUATED = [
    ["echo $(( § + 1 ))", "3"],
    ['echo "$(( (1 + "§") * 1 ))"', "3"],
    ["echo $[ § + 1 ]", "3"],
    ["(( § == 2 )) && echo 3", "3"],
    ["for (( i = 0; i <= §; i++ )); do echo $i; done", "2"],
    ["[[ § -eq 2 ]] && echo 3", "3"],
    ["if [[ -n a && 3 -gt '§' ]]; then echo 3; fi", "3"],
    ["let x=§+1; echo $x", "3"],
    ["x=(a b c); echo ${x[§]}", "c"],
    ["x[§]=a; echo ${!x[@]}", "2"],
    ["x=([§]=a); echo ${!x[@]}", "2"],
    ["x=abcde; echo ${x:§:§}", "cd"],
    ["declare -i x=§; echo $x", "2"],
    ["declare -i x; x=§; echo $x", "2"],
    ["x=§; y=$x; echo $((y + 1))", "3"],
    ["for x in §; do [[ $x -gt 1 ]] && echo 3; done", "3"],
    ["cat <<EOF\n$((§ + 1))\nEOF", "3"],
    ["echo {1..§}", "1 2"],
    ["x2=a; [[ -v x§ ]] && echo 3", "3"],
    ["printf -v x§ a; echo $x2", "a"],
    ["read -r x§ <<< a; echo $x2", "a"],
    ["declare x§=a; echo $x2", "a"],
    ["declare -a x=§; echo $x", "2"],
    ["unset x§; echo 3", "3"],
    ["eval echo §", "2"],
    ["trap 'echo §' EXIT", "2"],
    ["echo a | xargs bash -ec 'echo §'", "2"],
    ["sh <<EOF\necho §\nEOF", "2"],
  ];

  it.each(EVALUATED)("is a plain integer or refused in %j", async (script, expected) => {
    const marker = path.join(temporaryFolder(), "ran");
    await expect(run(script, `x[$(touch ${marker})]`)).rejects.toThrow(/integer|name|as code/);
    expect(existsSync(marker)).toBe(false);
    expect((await run(script, 2)).split("\n").at(-1)).toBe(expected);
  });

  it("is a decimal number in arithmetic, also when negative or padded", async () => {
    expect(await bash`x=5; echo $((x-${-3})) $((${"010"} + ${2n ** 60n}))`).toBe(`8 ${2n ** 60n + 10n}`);
  });

  it("is checked in env too", async () => {
    expect(await bash({ env: { N: 2 } })`echo $((N + 1))`).toBe("3");
    await expect(bash({ env: { N: "x[$(echo)]" } })`echo $((N + 1))`).rejects.toThrow(/env.N: .* integer/);
  });

  it("may be any text in a command whose output is counted", async () => {
    expect(await bash`n=$(printf %s ${"a b"} | wc -c); echo $((n + $(printf %s ${"$x"} | wc -c)))`).toBe("5");
  });

  it.each([
    ["echo \\§", "backslash"],
    ["echo ${x§}", "cannot name"],
    ["cat <<§\nx", "delimiter"],
    ['echo `echo \\"§\\"`', "$(...)"],
    ["echo \"${x:-'§'}\"", "single quotes"],
  ])("is refused in %j", async (script, reason) => {
    await expect(run(script, "a")).rejects.toThrow(reason);
  });

  it("is not escaped twice, and is refused where a template builds shell code for Airflow", async () => {
    const quoted = String.raw`{{ value | replace("'", "'\\''") }}`;
    const inJson = String.raw`{{ value | replace('"', '\\"') }}`;
    expect(await run(`printf %s '${quoted}' '${inJson}'`, `'"`)).toBe(`'"'\\"`);
    expect(await run(`cat <<E\n${inJson}\nE`, '"')).toBe('\\"');
    await expect(run(`echo "${inJson}"`, '"')).rejects.toThrow("remove that `replace`");
    for (const code of ['"--day " ~ value', `"'%s'" % value`, 'other | default("-n 1")'])
      await expect(run(`echo {{ ${code} }}`, "a")).rejects.toThrow("where Airflow reads shell code");
    expect(await run('printf %s. {{ "--day=" ~ value }} "{{ "-n " ~ 1 }}"', "a b")).toBe("--day=a b.-n 1.");
  });

  it("keeps data in quotes, and an escape that is not meant for the shell", async () => {
    expect(await run(`printf %s {{ value | replace('"', "'") }}`, '"a"')).toBe("'a'");
    expect(await run(String.raw`printf %s {{ value | replace(".", "\\.") }}`, "a.b")).toBe("a\\.b");
    await expect(run(String.raw`echo {{ value | replace(" ", "\\ ") }}`, "a b")).rejects.toThrow("remove that");
  });

  it("is refused if it has no text", async () => {
    await expect(bash`rm -r /tmp/${undefined}`).rejects.toThrow(/undefined[^]*in: rm -r \/tmp\/<value>/);
    await expect(bash`echo ${["a", null]}`).rejects.toThrow("null");
    await expect(bash`echo ${Promise.resolve("a")}`).rejects.toThrow("await");
    await expect(bash`echo ${Buffer.from("a")}`).rejects.toThrow("bytes");
    await expect(bash`echo ${"a\0b"}`).rejects.toThrow("NUL");
  });
});
