import type { Command } from "commander";
import { examples, integer, jsonOption, withParams } from "../arguments.js";
import type { BackfillFlags } from "../running/backfill.js";

export function addBackfillCommand(program: Command): void {
  withParams(program.command("backfill"))
    .description("run a scheduled DAG for each of its ticks in a past period")
    .argument("<dag>", "the DAG's id")
    .requiredOption("--from <date>", "the start, in the DAG's zone unless it has an offset")
    .requiredOption("--to <date>", "the end; a date with no time includes all of that day")
    .option("--concurrency <runs>", "how many runs may be active at once (default: maxActiveRuns, or 16)", integer(1))
    .option("--rerun", "also run the dates that have succeeded")
    .option("--dry-run", "only list the dates")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow backfill sales --from 2026-01-01 --to 2026-01-31 --concurrency 4"))
    .action(async (dagId: string, flags: BackfillFlags) =>
      (await import("../running/backfill.js")).backfill(dagId, flags),
    );
}
