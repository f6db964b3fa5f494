import type { ServerAnswer } from "@taskflow/runtime/machine/ports";
import type { Process } from "./world.js";

/** A server that is slow, often away, and whose run is in any state. */
export function otherServer(process: Process) {
  const { world } = process;
  return async (): Promise<ServerAnswer> => {
    await process.sleep(world.below(400));
    if (world.chance(0.3)) return { problem: "It is away." };
    const state = world.pick(["running", "success", "failed"] as const);
    const run = world.chance(0.8) ? { runId: "far", runState: state, state, isStale: false } : null;
    return { logicalDate: 0, noTick: null, run };
  };
}
