import { type Command, Option } from "commander";
import { examples, jsonOption } from "../arguments.js";
import { loadActions } from "../load-actions.js";
import type { GraphFlags } from "../authoring/graph.js";

export function addGraphCommand(program: Command): void {
  program
    .command("graph")
    .description("print a DAG's tasks and edges")
    .argument("<dag>", "the DAG's id")
    .addOption(
      new Option("--format <format>", "how to write it").choices(["text", "mermaid", "dot", "json"]).default("text"),
    )
    .option("--manifest <file>", "read this build instead of the sources")
    .addOption(jsonOption())
    .addHelpText(
      "after",
      examples("taskflow graph captions", "taskflow graph captions --format dot | dot -Tsvg > graph.svg"),
    )
    .action(async (dagId: string, flags: GraphFlags) => (await loadActions().graph()).graph(dagId, flags));
}
