import type { Command } from "commander";
import { examples, jsonOption, type JsonOption } from "../arguments.js";
import { loadActions } from "../load-actions.js";

const actions = (): Promise<typeof import("../secrets/variables.js")> => loadActions().variables();

export function addVariablesCommand(program: Command): void {
  const variables = program
    .command("variables")
    .description("set and read Variables, which are stored encrypted")
    .addHelpText("after", examples("taskflow variables set my_key hello", "taskflow variables import variables.json"));

  variables
    .command("set")
    .description("store a Variable")
    .argument("<key>", "the Variable's key")
    .argument("<value>", "its text, or - to read it from standard input")
    .option("--json", "take the value as JSON, and print the result as JSON")
    .option("--secret", "mask it, whatever its key")
    .option("--no-secret", "show it, whatever its key")
    .option("--description <text>", "what it is for")
    .addHelpText(
      "after",
      examples(`taskflow variables set limits '{"max": 3}' --json`, "taskflow variables set api_token - < token.txt"),
    )
    .action(async (key: string, value: string, options: JsonOption) => (await actions()).set(key, value, options));

  variables
    .command("get")
    .description("print a Variable's value, also a secret one")
    .argument("<key>", "the Variable's key")
    .option("--default <value>", "what to print if it is not set")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow variables get my_key --default none"))
    .action(async (key: string, options: JsonOption) => (await actions()).get(key, options));

  variables
    .command("list")
    .description("list the stored Variables, with secret values hidden")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow variables list"))
    .action(async (options: JsonOption) => (await actions()).list(options));

  variables
    .command("delete")
    .description("remove a Variable")
    .argument("<key>", "the Variable's key")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow variables delete my_key"))
    .action(async (key: string, options: JsonOption) => (await actions()).remove(key, options));

  variables
    .command("import")
    .description("store every Variable of a JSON file, or none if the file has a mistake")
    .argument("<file>", "as `airflow variables export` writes it, or - for standard input")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow variables import variables.json"))
    .action(async (file: string, options: JsonOption) => (await actions()).importFile(file, options));

  variables
    .command("export")
    .description("write the stored Variables as JSON, secret values included")
    .argument("[file]", "where to write", "-")
    .addOption(jsonOption())
    .addHelpText("after", examples("taskflow variables export variables.json"))
    .action(async (file: string, options: JsonOption) => (await actions()).exportFile(file, options));
}
