/** What follows an error in a command line's form: the right form. */
import type { Command } from "commander";

/** A command's name as it is typed, such as `taskflow tasks clear`. */
function fullName(command: Command): string {
  return command.parent ? `${fullName(command.parent)} ${command.name()}` : command.name();
}

function formsOf(command: Command): string[] {
  if (command.commands.length > 0) return command.commands.flatMap(formsOf);
  const options = command
    .createHelp()
    .visibleOptions(command)
    .filter(({ long }) => long !== "--help")
    .map(({ flags, mandatory }) => {
      const long = flags.replace(/^-\w, /, "");
      return mandatory ? long : `[${long}]`;
    });
  const operands = command.registeredArguments.map((argument) => {
    const name = (argument.argChoices?.join("|") ?? argument.name()) + (argument.variadic ? "..." : "");
    return argument.required ? `<${name}>` : `[${name}]`;
  });
  return [[fullName(command), ...operands, ...options].join(" ")];
}

function showForms(command: Command): void {
  const forms = formsOf(command).join("\n       ");
  command.showHelpAfterError(`Usage: ${forms}\nAdd --help to see what each part means.`);
  command.commands.forEach(showForms);
}

/** Makes every command show its form after a mistake. Call it once all of them have been added. */
export function explainMistakes(program: Command): void {
  program.commands.forEach(showForms);
  program.showHelpAfterError("`taskflow --help` lists the commands. Options go after the command.");
  // `taskflow trigger` is a fair guess at `taskflow dags trigger`.
  const nested = program.commands.flatMap(({ commands }) => commands);
  program.configureOutput({
    outputError(text, write) {
      const meant = nested.filter((each) => text.startsWith(`error: unknown command '${each.name()}'`)).map(fullName);
      write(meant.length > 0 ? `${text.split("\n")[0]}\n(Did you mean ${meant.join(", or ")}?)\n` : text);
    },
  });
}
