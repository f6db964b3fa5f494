import { once } from "node:events";
import { isTaskflowError, messageOf } from "@taskflow/sdk/errors";
import { forecast, type ForecastRequest } from "../forecast/forecast.js";
import type { ForecastReply } from "../forecast/in-child.js";
import type { Project } from "../project.js";
import { openStore } from "../store.js";

process.on("disconnect", () => process.exit());
const [{ project, request }] = (await once(process, "message")) as [{ project: Project; request: ForecastRequest }];

async function answer(): Promise<ForecastReply> {
  const store = await openStore(project);
  return forecast(store, request).finally(() => store.close());
}

process.send!(
  await answer().catch((error: unknown) => ({
    kind: isTaskflowError(error) ? error.kind : "failed",
    message: messageOf(error),
  })),
);
