import { withApi } from "../api.js";
import type { JsonOption, MapIndexOption } from "../arguments.js";
import { oneLine, report } from "../output.js";

export function explain(runId: string, taskId: string | undefined, flags: JsonOption & MapIndexOption): Promise<void> {
  return withApi(flags, async ({ call }) => {
    const answer = await call("why", { runId, taskId, map: flags.mapIndex });
    report(flags, answer, answer.steps.map(({ depth, text }) => "  ".repeat(depth) + oneLine(text, 1000)).join("\n"));
  });
}
