import { parseMapIndex, why } from "@taskflow/runtime/api";
import type { JsonOption, MapIndexOption } from "../arguments.js";
import { oneLine, report } from "../output.js";
import { withStore } from "../with-store.js";

export function explain(runId: string, taskId: string | undefined, flags: JsonOption & MapIndexOption): Promise<void> {
  return withStore(async (store) => {
    const answer = await why(store, runId, taskId, parseMapIndex(flags.mapIndex));
    report(flags, answer, answer.steps.map(({ depth, text }) => "  ".repeat(depth) + oneLine(text, 1000)).join("\n"));
  });
}
