import { type Command, InvalidArgumentError, Option } from "commander";
import { DEFAULT_QUEUE } from "@taskflow/sdk/states";
import { examples, integer, jsonOption, type JsonOption } from "../arguments.js";

export interface WorkerFlags {
  queues: string[];
  concurrency: number;
  name?: string;
  healthPort?: number;
  host: string;
}

function queueNames(text: string): string[] {
  const names = text.split(",").map((name) => name.trim());
  if (names.includes("")) throw new InvalidArgumentError("Expected names between commas, such as spark,quark.");
  return [...new Set(names)];
}

export function addWorkerCommands(program: Command): void {
  program
    .command("worker")
    .description("run the tasks that a broker brings from schedulers")
    .addOption(
      new Option("-q, --queues <names>", "the queues to serve, between commas")
        .argParser(queueNames)
        .default([DEFAULT_QUEUE], DEFAULT_QUEUE),
    )
    .addOption(
      new Option("--concurrency <number>", "the most tasks at once, over all its queues")
        .argParser(integer(1, 10_000))
        .default(16),
    )
    .option("--name <name>", "what lists call it (default: host and process id)")
    .option("--health-port <number>", "answer GET /healthz on this port; 0 takes any free one", integer(0, 65_535))
    .option("--host <address>", "where the health check listens", "127.0.0.1")
    .addHelpText("after", examples("taskflow worker", "taskflow worker -q spark,quark --concurrency 2"))
    .action(async (flags: WorkerFlags) => (await import("../cluster/worker.js")).work(flags));

  program
    .command("workers")
    .description("show the remote workers")
    .addHelpText("after", examples("taskflow workers list"))
    .command("list", { isDefault: true })
    .description("list the live workers, with their queues and load")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow workers list"))
    .action(async (options: JsonOption) => (await import("../cluster/workers.js")).list(options));
}
