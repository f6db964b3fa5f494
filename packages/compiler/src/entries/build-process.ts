import { isTaskflowError, messageOf } from "@taskflow/sdk/errors";
import type { BuildReply } from "../build-in-child.js";
import { buildProject } from "../build.js";
import type { BuildOptions } from "../types.js";

// The config file may have left a socket or a timer open.
process.on("disconnect", () => process.exit());

const reply = await buildProject(JSON.parse(process.argv[2]!) as BuildOptions).then(
  (result): BuildReply => ({
    manifestPath: result.ok ? result.manifestPath : undefined,
    rest: result.ok ? undefined : result.rest,
    diagnostics: result.diagnostics,
  }),
  (error: unknown): BuildReply => ({
    message: messageOf(error),
    stack: error instanceof Error ? error.stack : undefined,
    kind: isTaskflowError(error) ? error.kind : undefined,
  }),
);
process.send?.(reply);
