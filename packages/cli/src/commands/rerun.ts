import type { Command } from "commander";
import {
  examples,
  jsonOption,
  type JsonOption,
  limitOption,
  type LimitOption,
  repeated,
  withPeriod,
} from "../arguments.js";
import type { RerunFlags } from "../running/rerun.js";

const actions = (): Promise<typeof import("../running/rerun.js")> => import("../running/rerun.js");

export function addRerunCommands(program: Command): void {
  withPeriod(program.command("rerun"))
    .description("run tasks again in the runs of a period, oldest first")
    .option("--task <id>", "a task, a group or a glob; may be repeated (default: every task)", repeated)
    .option("--downstream", "also everything after them")
    .option("--only-failed", "only the instances that failed")
    .option("--original", "keep each run's own build")
    .option("--dry-run", "only say what would run")
    .addOption(jsonOption())
    .addHelpText(
      "after",
      examples("taskflow rerun sales --from 2026-01-01 --to 2026-01-31 --task transform --downstream"),
    )
    .action(async (dagId: string, flags: RerunFlags) => (await actions()).rerun(dagId, flags));

  const reruns = program
    .command("reruns")
    .description("list and cancel reruns")
    .addHelpText("after", examples("taskflow reruns list sales"));
  reruns
    .command("list")
    .description("list reruns with their progress, newest first")
    .argument("<dag>", "the DAG's id")
    .addOption(limitOption())
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow reruns list sales"))
    .action(async (dagId: string, flags: LimitOption) => (await actions()).list(dagId, flags));
  reruns
    .command("cancel")
    .description("cancel a rerun's unfinished runs, and start no more")
    .argument("<dag>", "the DAG's id")
    .argument("<rerun>", "the rerun's id")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow reruns cancel sales RERUN"))
    .action(async (dagId: string, id: string, flags: JsonOption) => (await actions()).cancel(dagId, id, flags));
}
