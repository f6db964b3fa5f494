import type { Command } from "commander";
import { examples, jsonOption, withParams, withPeriod } from "../arguments.js";
import type { BackfillFlags } from "../running/backfill.js";

export function addBackfillCommand(program: Command): void {
  withParams(withPeriod(program.command("backfill")))
    .description("run a scheduled DAG for each of its ticks in a past period")
    .option("--rerun", "also run the dates that have succeeded; without it, only failed and missing dates run")
    .option("--dry-run", "only list the dates")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow backfill sales --from 2026-01-01 --to 2026-01-31 --concurrency 4"))
    .action(async (dagId: string, flags: BackfillFlags) =>
      (await import("../running/backfill.js")).backfill(dagId, flags),
    );
}
