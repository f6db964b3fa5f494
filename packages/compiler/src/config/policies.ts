import { governDag, type PolicyProblem } from "@taskflow/sdk/graph/policies";
import type { Places } from "../checks/places.js";
import { BUILD_CODES } from "../codes.js";
import { diagnose, type Diagnostic } from "../diagnostics/diagnostic.js";
import type { ExtractedDag } from "../evaluator/types.js";
import type { LoadedConfig } from "./load.js";
import { runConfigCode } from "./user-code.js";

/** The DAGs as `policies.dag` and `policies.task` leave them, and a diagnostic for each problem. */
export async function applyPolicies(
  dags: readonly ExtractedDag[],
  loaded: LoadedConfig,
  places: Places,
): Promise<{ dags: readonly ExtractedDag[]; diagnostics: Diagnostic[] }> {
  const { policies } = loaded.config;
  if (!policies?.dag && !policies?.task) return { dags, diagnostics: [] };

  function locate(dag: ExtractedDag, { kind, message, fix, taskId, thrown }: PolicyProblem): Diagnostic {
    const span = taskId === undefined ? places.dag(dag) : places.task(dag, taskId);
    const thrownAt = loaded.thrownAt(thrown);
    const trail = thrownAt ? [{ message: "The policy throws here.", span: thrownAt }] : [];
    return diagnose(BUILD_CODES[kind], { message, span, trail, fix });
  }

  const governed: ExtractedDag[] = [];
  const diagnostics: Diagnostic[] = [];
  await runConfigCode(loaded, async () => {
    for (const dag of dags) {
      const { manifest, problems } = await governDag(dag.manifest, policies);
      governed.push({ ...dag, manifest });
      for (const problem of problems) diagnostics.push(locate(dag, problem));
    }
  });
  return { dags: governed, diagnostics };
}
