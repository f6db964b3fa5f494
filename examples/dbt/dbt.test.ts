import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { copyExample } from "../../test/support/example.js";
import { temporaryFolder } from "../../test/support/project.js";

/** Selects as dbt does. `bin/mood` names a node that fails, or with a `-` one that dbt no longer has. */
const STAND_IN = `#!${process.execPath}
const fs = require("node:fs");
const [command, , selector] = process.argv.slice(2);
const [, fqn, file] = /^fqn:(.+),file:(.+)$/.exec(selector);
const mood = fs.readFileSync(__dirname + "/mood", "utf8");
const nodes = Object.values(JSON.parse(fs.readFileSync("target/manifest.json")).nodes)
  .filter((node) => node.resource_type === { run: "model", test: "test" }[command] && "-" + node.name !== mood)
  .filter((node) => node.fqn.join(".").startsWith(fqn) && node.original_file_path.endsWith("/" + file));
const results = nodes.map(({ unique_id }) => ({ unique_id, status: command === "test" ? "pass" : "success" }));
fs.writeFileSync(process.env.DBT_TARGET_PATH + "/run_results.json", JSON.stringify({ results }));
process.exit(fs.existsSync("dbt_project.yml") && !nodes.some(({ name }) => name === mood) ? 0 : 1);`;

test("each model and test is a task, a failed test stops what follows, and a step that dbt skipped fails", async () => {
  const bin = temporaryFolder();
  const setMood = (mood: string) => writeFileSync(path.join(bin, "mood"), mood);
  writeFileSync(path.join(bin, "dbt"), STAND_IN);
  chmodSync(path.join(bin, "dbt"), 0o755);
  const { root, json } = copyExample("dbt", { PATH: `${bin}${path.delimiter}${process.env.PATH}` });
  const states = ({ tasks }: { tasks: { id: string; state: string }[] }) =>
    Object.fromEntries(tasks.map(({ id, state }) => [id, state]));

  setMood("unique_stg_blocks_number");
  const run = await json("run", "dbt");
  expect(states(run)).toEqual({
    model_wh_stg_blocks: "success",
    model_wh_stg_images: "success",
    test_wh_unique_stg_blocks_number_3d4c1ab31f: "failed",
    model_wh_daily_blocks: "upstream_failed",
  });
  setMood("-daily_blocks");
  expect(states(await json("resume", run.runId))).toMatchObject({ model_wh_daily_blocks: "failed" });
  setMood("");
  expect((await json("resume", run.runId)).state).toBe("success");
  const manifest = readFileSync(path.join(root, ".taskflow/build/manifest.json"), "utf8");
  expect(manifest).toContain('"outlets":["dbt://wh/dbt/daily_blocks"]');
});
