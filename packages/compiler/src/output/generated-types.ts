import type { DagManifest } from "@taskflow/sdk/manifest";
import { shapeOfSchema } from "@taskflow/sdk/schema-shape";
import { printKey, printShape, type Shape, UNKNOWN } from "@taskflow/sdk/shape";

/** How the generated file starts. */
export const GENERATED_MARK = "// Written by `taskflow build`.";

/** The text of `types.d.ts`. `results` has the type of each DAG's result. It names none of the project's sources. */
export function generateTypes(dags: readonly DagManifest[], results: readonly Shape[]): string {
  const entries = dags.flatMap(({ id, params, result }, index) => [
    `  ${printKey(id)}: {`,
    `    params: ${params ? printShape(shapeOfSchema(params)) : "Record<string, unknown>"};`,
    `    result: ${result ? printShape(results[index] ?? UNKNOWN) : "undefined"};`,
    "  };",
  ]);
  return `${GENERATED_MARK} Edits are lost at the next build.
import type {} from "taskflow-ts/client";

/** The params that each DAG accepts and the result that it gives, by id. */
export interface Dags {
${entries.join("\n")}
}

export type DagId = keyof Dags;
export type DagParams<Id extends DagId> = Dags[Id]["params"];
export type DagResult<Id extends DagId> = Dags[Id]["result"];

declare module "taskflow-ts/client" {
  interface DagRegistry extends Dags {}
}
`;
}
