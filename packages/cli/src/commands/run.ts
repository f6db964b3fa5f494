import type { Command } from "commander";
import { againOption, examples, jsonOption, logicalDateOption, withParams } from "../arguments.js";
import { loadRunActions, type RunActions } from "../load-actions.js";
import type { ResumeFlags, RunFlags } from "../running/run.js";

/** The first worker process boots while the rest loads and the store opens. */
async function prepare(manifest?: string): Promise<[RunActions, import("../running/head-start.js").HeadStart]> {
  const start = (await import("../running/head-start.js")).headStart(manifest);
  return [loadRunActions(), start];
}

export function addRunCommand(program: Command): void {
  withParams(program.command("run"))
    .summary("run a DAG to its end")
    .description(
      "Runs a DAG to its end, building first if sources changed. Ctrl-C cancels it, and teardowns still run.",
    )
    .argument("<dag>", "the DAG's id")
    .addOption(logicalDateOption())
    .addOption(againOption())
    .option("--manifest <file>", "run this build, which needs no sources")
    .addOption(jsonOption())
    .addHelpText(
      "after",
      examples("taskflow run captions --param user=kk", "taskflow run captions --manifest build/manifest.json --json"),
    )
    .action(async (dagId: string, flags: RunFlags) => {
      const [{ run }, start] = await prepare(flags.manifest);
      await run(start, dagId, flags);
    });
}

export function addResumeCommand(program: Command): void {
  program
    .command("resume")
    .description("run again what did not succeed in a run")
    .argument("<run>", "the run's id")
    .option("--latest", "use the sources as they are now, not the build that the run started with")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow resume RUN", "taskflow resume RUN --latest"))
    .action(async (runId: string, flags: ResumeFlags) => {
      const [{ resume }, start] = await prepare();
      await resume(start, runId, flags);
    });
}
