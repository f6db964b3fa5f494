import type { Command } from "commander";
import { examples, integer, jsonOption, type JsonOption } from "../arguments.js";
import { loadActions } from "../load-actions.js";

const actions = (): Promise<typeof import("../operating/pools.js")> => loadActions().pools();

export function addPoolsCommand(program: Command): void {
  const pools = program
    .command("pools")
    .description("limit how many tasks use a resource at once")
    .addHelpText("after", examples("taskflow pools set gpu 4"));

  pools
    .command("set")
    .description("create or resize a pool, for running tasks too")
    .argument("<name>", "the pool's name")
    .argument("<slots>", "0 holds back all its tasks", integer(0))
    .option("--rate <rate>", 'the most attempts that start in any window, such as 10/1s, or "none"')
    .option("--description <text>", "what it is for")
    .addOption(jsonOption())
    .addHelpText(
      "after",
      examples('taskflow pools set gpu 4 --description "The training cards"', "taskflow pools set api 8 --rate 10/1s"),
    )
    .action(async (name: string, slots: number, flags: JsonOption) => (await actions()).set(name, slots, flags));

  pools
    .command("list")
    .description("list the pools, with their rates and the slots in use")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow pools list"))
    .action(async (flags: JsonOption) => (await actions()).list(flags));

  pools
    .command("delete")
    .description("remove a pool that no task holds or waits for")
    .argument("<name>", "the pool's name")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow pools delete gpu"))
    .action(async (name: string, flags: JsonOption) => (await actions()).remove(name, flags));
}
