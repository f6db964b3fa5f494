import { expect, test } from "vitest";
import { CarriedFiles } from "./carried-files.js";
import { redirectScript } from "./shell-script.js";

const carried = new CarriedFiles(
  { files: ["files/sql/a.sql", "files/run.sh", "files/test"], carried: {} },
  "/app",
  "/it's",
);
const copy = (name: string) => `'/it'\\''s/files/${name}'`;

test.each([
  ["psql -f sql/a.sql | wc", `psql -f ${copy("sql/a.sql")} | wc`],
  ["if ./run.sh; then wc <'sql/a.sql'; fi", `if ${copy("run.sh")}; then wc <${copy("sql/a.sql")}; fi`],
  ["echo $(cat sql/a.sql)", `echo $(cat ${copy("sql/a.sql")})`],
  ["cd /tmp; cat /app/run.sh run.sh", `cd /tmp; cat ${copy("run.sh")} run.sh`],
  ['cat "${known}" "${other}"', `cat ${copy("run.sh")} "\${other}"`],
])("%s gets the build's copies", (script, expected) => {
  expect(redirectScript(script, "/app", carried, new Map([["known", "run.sh"]]))).toBe(expected);
});

test.each([
  "echo sql/a.sql",
  "date > sql/a.sql; date >>run.sh",
  "grep 'see sql/a.sql here' log # run.sh",
  "cat <<END\nsql/a.sql\nEND",
  "test -f sql/b.sql",
  "cat $dir/run.sh other/run.sh",
])("%j stays as it is", (script) => {
  expect(redirectScript(script, "/app", carried)).toBe(script);
});
