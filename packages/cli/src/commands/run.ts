import type { Command } from "commander";
import { againOption, examples, jsonOption, logicalDateOption, originalOption, withParams } from "../arguments.js";
import { type InspectFlags, inspectionOf, needsLocal, withInspection } from "../inspection.js";
import { loadRunActions, type RunActions } from "../load-actions.js";
import { serverOf } from "../remote/logins.js";
import type { ResumeFlags, RunFlags } from "../running/run.js";

/** The first worker process boots while the rest loads and the store opens. */
async function prepare(manifest?: string): Promise<[RunActions, import("../running/head-start.js").HeadStart]> {
  const start = (await import("../running/head-start.js")).headStart(manifest);
  return [loadRunActions(), start];
}

export function addRunCommand(program: Command): void {
  withInspection(withParams(program.command("run")))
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
    .action(async (dagId: string, flags: RunFlags & InspectFlags) => {
      if (flags.server !== undefined && flags.inspectBrk) throw needsLocal("--inspect-brk");
      // It tries out the code of this checkout, so a login alone does not send it to a server.
      if (flags.server !== undefined) return (await import("../remote/run.js")).run(dagId, flags);
      const [{ run }, start] = await prepare(flags.manifest);
      await run(start, dagId, { ...flags, inspection: inspectionOf(flags) });
    });
}

export function addResumeCommand(program: Command): void {
  program
    .command("resume")
    .description("run again what did not succeed in a run and what read it, on the current build")
    .argument("<run>", "the run's id")
    .addOption(originalOption().conflicts("latest"))
    .option("--latest", "use the sources as they are now, even where another build is deployed")
    .option("--dry-run", "only list what would run again, and on which build")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow resume RUN", "taskflow resume RUN --original"))
    .action(async (runId: string, flags: ResumeFlags) => {
      if (serverOf(flags) !== undefined) return (await import("../remote/run.js")).resume(runId, flags);
      const [{ resume }, start] = await prepare();
      await resume(start, runId, flags);
    });
}
