import { graphAsDot, graphAsMermaid, graphAsText, graphDocument } from "@taskflow/compiler/tools/graph";
import { findProject, readBuild } from "@taskflow/runtime/api";
import { TaskflowError } from "@taskflow/sdk/errors";
import { suggest } from "@taskflow/sdk/suggest";
import type { JsonOption } from "../arguments.js";
import { ensureBuild } from "../building.js";
import { plainText, print, printJson } from "../output.js";

const WRITERS = { text: graphAsText, mermaid: graphAsMermaid, dot: graphAsDot };

export interface GraphFlags extends JsonOption {
  format: keyof typeof WRITERS | "json";
  manifest?: string;
}

/** `taskflow graph`. */
export async function graph(dagId: string, { format, json, manifest: given }: GraphFlags): Promise<void> {
  const { manifest } = await readBuild(given ?? (await ensureBuild(findProject(), dagId)));
  const dag = manifest.dags.find(({ id }) => id === dagId);
  if (!dag) {
    throw new TaskflowError(
      "not_found",
      `There is no DAG "${dagId}". ${suggest(
        dagId,
        manifest.dags.map(({ id }) => id),
      )}`,
    );
  }
  if (json || format === "json") printJson(graphDocument(dag));
  else print(plainText(WRITERS[format](dag)));
}
