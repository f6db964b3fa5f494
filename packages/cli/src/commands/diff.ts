import type { Command } from "commander";
import { examples, jsonOption, type JsonOption } from "../arguments.js";
import { loadActions } from "../load-actions.js";

export function addDiffCommand(program: Command): void {
  program
    .command("diff")
    .description("say what changed between two builds")
    .argument("<old>", "a manifest, or a build's folder")
    .argument("[new]", "another (default: the sources as they are now)")
    .addOption(jsonOption())
    .addHelpText(
      "after",
      examples("taskflow diff deployed/manifest.json", "taskflow diff v1/manifest.json v2/manifest.json"),
    )
    .action(async (old: string, now: string | undefined, flags: JsonOption) =>
      (await loadActions().diff()).diff(old, now, flags),
    );
}
