import type { Command } from "commander";
import { examples, jsonOption, type JsonOption } from "../arguments.js";

export function addInitCommand(program: Command): void {
  program
    .command("init")
    .description("add a starter DAG and config to a folder, overwriting nothing")
    .argument("[dir]", "the folder, which is made if need be", ".")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow init", "taskflow init pipelines"))
    .action(async (dir: string, flags: JsonOption) => (await import("../authoring/init.js")).init(dir, flags));
}
