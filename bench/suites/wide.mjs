// Every feature, through the interface that users call, at a usual size and at ten times that.
import { features } from "./wide/features.mjs";
import { largeRun } from "./wide/large-run.mjs";
import { startUp } from "./wide/start-up.mjs";

export async function run(bench) {
  const tables = [await startUp(bench), ...(await features(bench)), await largeRun(bench)];
  return tables.filter(Boolean).join("\n\n");
}
