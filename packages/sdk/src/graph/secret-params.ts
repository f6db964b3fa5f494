/** What a build does about the params that a schema declares secret. */
import type { JsonSchema } from "../json-schema.js";
import type { DagManifest, Expr } from "../manifest.js";
import type { Builder } from "./builder.js";

/**
 * Completes one node of a JSON Schema. Airflow's `format: "password"` declares a secret too. A secret's default is left
 * to the real schema, so that neither the manifest nor a form shows it.
 */
export function markSecret(schema: Record<string, unknown>): void {
  if (schema.format === "password") schema.secret = true;
  if (schema.secret !== true) return;
  delete schema.default;
  delete schema.examples;
}

/** Reports each `match` on a secret param, as the arm that ran would give its value away. */
export function checkSecretMatches({ params, tasks }: DagManifest, builder: Builder): void {
  const schemaOf = (expr: Expr | undefined): JsonSchema | undefined => {
    if (expr?.kind !== "field") return expr?.kind === "params" ? params : undefined;
    const parent = schemaOf(expr.of);
    return parent?.secret ? parent : parent?.properties?.[expr.key];
  };
  for (const task of tasks) {
    if (task.kind !== "match" || !schemaOf(task.args[0])?.secret) continue;
    builder.reportAt([task.source], {
      code: "invalid-argument",
      message: "match() cannot take a secret param, as the arm that ran would show its value.",
      fix: "Match on the result of a task that reads the param, or do not declare it secret.",
    });
  }
}
