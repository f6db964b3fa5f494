/** What a clear, a mark or a resume did or would do, in words. */
import { type CommandResult, counted, instanceName, type Listed } from "@taskflow/runtime/api";
import { note, plainText } from "./output.js";

const MOST_LISTED = 50;

function indented(lines: readonly string[], total: number = lines.length): string {
  const more = total > MOST_LISTED ? [`and ${total - MOST_LISTED} more`] : [];
  return [...lines.slice(0, MOST_LISTED), ...more].map((line) => `\n  ${plainText(line)}`).join("");
}

export function listNames(names: readonly string[], noun: string, total: number = names.length): string {
  return `${counted(total, noun)}${total > 0 ? ":" : "."}${indented(names, total)}`;
}

export function listInstances({ affected, total }: Listed): string {
  return listNames(
    affected.map(({ taskId, mapIndex }) => instanceName(taskId, mapIndex)),
    "instance",
    total,
  );
}

/** What `resume --dry-run` prints. */
export function describeResume(preview: CommandResult): string {
  const marked = preview.marked
    ? `\nMarked instances among them: ${preview.marked}. Those keep their mark, and only lose their stale pushed values.`
    : "";
  return `Would run again ${listInstances(preview)}${marked}\n${describeBuild(preview)}`;
}

/** Which build runs, and what differs from the one that the run had. */
export function describeBuild({
  build,
  previousBuild,
  changes = [],
}: Pick<CommandResult, "build" | "previousBuild" | "changes">): string {
  if (!previousBuild) return `Build: ${build}, the run's own.`;
  return `Build: ${build}, in place of ${previousBuild}, which --original keeps. What differs:${indented(changes)}`;
}

/** The lines that follow the list of what an edit changes. */
export function describeEffects(result: CommandResult): string {
  const { stale, total, previousBuild } = result;
  const kept = stale?.total ? `\nLeft stale, for having read the old result, ${listInstances(stale)}` : "";
  return total > 0 || previousBuild ? `${kept}\n${describeBuild(result)}` : "";
}

/** Warns that a repair does not run the edits in the project's sources. */
export function noteUnbuilt({ unbuilt }: { unbuilt?: boolean | undefined }): void {
  if (unbuilt)
    note(
      "Warning: the sources have edits that the current build lacks, so those do not run. Use `taskflow build` beside a server, or `taskflow deploy`, and then repair again.",
    );
}
