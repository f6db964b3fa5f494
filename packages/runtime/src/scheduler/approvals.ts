import { TaskflowError } from "@taskflow/sdk/errors";
import type { Engine } from "./engine.js";
import type { LiveRun } from "./live-run.js";
import type { Ending } from "./next-step.js";
import type { Command } from "./types.js";
import { storeValue } from "./values.js";

/** How an approval ends. Throws if the values do not fit its form. */
export async function answerOf(
  engine: Engine,
  run: LiveRun,
  command: Extract<Command, { type: "approve" }>,
): Promise<Ending> {
  const { taskId, approved, values, by } = command;
  if (!approved) return { state: "failed", error: { name: "Rejected", message: `Rejected by ${by}.` } };
  const { manifest } = run.plan.task(taskId);
  const form = manifest.kind === "approval" ? manifest.form : undefined;
  if (!form) return { state: "success" };

  const [{ z }, { unknownNames }] = await Promise.all([import("zod"), import("../json-schema.js")]);
  const parsed = z.fromJSONSchema(form).safeParse(values ?? {});
  const issues = [
    ...unknownNames(values ?? {}, form, "values"),
    ...(parsed.error?.issues ?? []).map(({ path, message }) => ({ field: ["values", ...path].join("."), message })),
  ];
  if (issues.length === 0) return { state: "success", value: await storeValue(engine, run, parsed.data) };
  const lines = issues.map(({ field, message }) => `\n  ${field}: ${message}`);
  throw new TaskflowError("invalid", `The answer does not fit the form of "${taskId}":${lines.join("")}`, issues);
}
