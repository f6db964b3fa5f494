import { withApi } from "../api.js";
import type { JsonOption, MapIndexOption } from "../arguments.js";
import { oneLine, report } from "../output.js";

export function explain(runId: string, taskId: string | undefined, flags: JsonOption & MapIndexOption): Promise<void> {
  return withApi(flags, async ({ call }) => {
    const answer = await call("why", { runId, taskId, map: flags.mapIndex }).catch(async (error: unknown) => {
      // A DAG that waits for assets has no run to ask about yet.
      const waits = await call("listAssetWaits", { dagId: runId }).catch(() => undefined);
      if (!waits) throw error;
      if (waits.items.length === 0) {
        const { schedule } = await call("getDag", { dagId: runId });
        if (!schedule || !("assets" in schedule)) throw error;
        return { steps: [{ depth: 0, text: "No date waits. The next update of one of its assets brings one." }] };
      }
      const lines = waits.items.map(({ logicalDate, text }) => (logicalDate ? `${logicalDate}: ${text}` : text));
      return { steps: lines.map((text) => ({ depth: 0, text })) };
    });
    report(flags, answer, answer.steps.map(({ depth, text }) => "  ".repeat(depth) + oneLine(text, 1000)).join("\n"));
  });
}
