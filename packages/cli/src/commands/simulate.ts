import { type Command, InvalidArgumentError } from "commander";
import { examples, integer, jsonOption } from "../arguments.js";
import { loadActions } from "../load-actions.js";
import type { SimulateFlags } from "../operating/simulate.js";

function days(text: string): number {
  if (Number(text) > 0 && Number(text) <= 366) return Number(text);
  throw new InvalidArgumentError("Expected a number above 0, and up to 366.");
}

function poolSize(text: string, earlier: Record<string, number> = {}): Record<string, number> {
  const [, name, slots] = /^(.+)=(.*)$/s.exec(text) ?? [];
  if (name === undefined) throw new InvalidArgumentError("Expected NAME=SLOTS, such as db=8.");
  return { ...earlier, [name]: integer(0, 2 ** 31 - 1)(slots!) };
}

export function addSimulateCommand(program: Command): void {
  program
    .command("simulate")
    .description("forecast missed SLAs, waits and load, from recorded durations")
    .option("--days <count>", "how far to look ahead (default: 7)", days)
    .option("--pool <name=slots>", "compare with another size of a pool; may be repeated", poolSize)
    .option("--deployed", "leave the present sources out of the comparison")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow simulate", "taskflow simulate --days 14 --pool db=8"))
    .action(async (flags: SimulateFlags) => (await loadActions().simulate()).simulate(flags));
}
