import type { Command } from "commander";
import { examples, jsonOption } from "../arguments.js";
import type { BuildFlags } from "../authoring/build.js";

export function addBuildCommand(program: Command): void {
  program
    .command("build")
    .description("check the DAGs, and write the manifest, the task bundle and generated types")
    .argument("[files...]", "the DAG files (default: those that the config's `dags` matches)")
    .option("--out <dir>", "where to write (default: .taskflow/build)")
    .option("--watch", "build again after every change")
    .addOption(jsonOption())
    .addHelpText(
      "after",
      examples("taskflow build", "taskflow build dags/etl.ts --out dist/etl", "taskflow build --watch"),
    )
    .action(async (files: string[], flags: BuildFlags) => (await import("../authoring/build.js")).build(files, flags));
}
