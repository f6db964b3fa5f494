import { counted } from "@taskflow/runtime/api";
import { recordKeyRotation } from "@taskflow/server/local";
import type { JsonOption } from "../arguments.js";
import { note, report } from "../output.js";
import { withStore } from "../with-store.js";

export function rotateKey(options: JsonOption): Promise<void> {
  return withStore(async (store) => {
    const { count, source } = await store.secrets.rotateKey();
    await recordKeyRotation(store);
    report(options, { count, source }, `Encrypted ${counted(count, "value")} with the key in ${source}. Back it up.`);
    if (source === "TASKFLOW_NEW_SECRET_KEY")
      note("Now set TASKFLOW_SECRET_KEY to that key everywhere, and remove TASKFLOW_NEW_SECRET_KEY.");
    else if (store.project.database)
      note("Other machines that use this store need the new key, as TASKFLOW_SECRET_KEY.");
  });
}
