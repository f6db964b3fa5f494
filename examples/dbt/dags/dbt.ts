import { readFileSync } from "node:fs";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import path from "node:path";
import { chain, context, dag, fail, task, type Flow } from "taskflow-ts";
import { bash } from "taskflow-ts/operators";
import { z } from "zod";

/** The fields of a node in dbt's manifest.json that this file reads. */
interface DbtNode {
  unique_id: string;
  resource_type: string;
  fqn: string[];
  original_file_path: string;
  database: string | null;
  schema: string;
  alias: string;
  config: { materialized?: string };
  depends_on: { nodes?: string[] };
}

const COMMANDS: Record<string, string> = { model: "run", seed: "seed", snapshot: "snapshot", test: "test" };
const RunResults = z.object({ results: z.array(z.object({ unique_id: z.string(), status: z.string() })) });

const MANIFEST = path.join(import.meta.dirname, "../dbt/target/manifest.json");
const { nodes } = JSON.parse(readFileSync(MANIFEST, "utf8")) as { nodes: Record<string, DbtNode> };

const isEphemeral = (node: DbtNode) => node.config.materialized === "ephemeral";
const steps = Object.values(nodes).filter((node) => node.resource_type in COMMANDS && !isEphemeral(node));

/** The steps that a node reads. A source is no step, and an ephemeral model stands for what it reads itself. */
function parentsOf(node: DbtNode): string[] {
  const parents = (node.depends_on.nodes ?? []).flatMap((id) => nodes[id] ?? []);
  return [...new Set(parents.flatMap((parent) => (isEphemeral(parent) ? parentsOf(parent) : [parent.unique_id])))];
}

/** By itself, the name of a model would also select a folder of that name. */
const selectorOf = (node: DbtNode) => `fqn:${node.fqn.join(".")},file:${path.basename(node.original_file_path)}`;
const assetOf = ({ database, schema, alias }: DbtNode) => `dbt://${[database ?? [], schema, alias].flat().join("/")}`;

@dag({ id: "dbt", schedule: "@daily", maxActiveRuns: 1, defaults: { pool: "dbt" } })
export class Dbt {
  @task()
  async step(command: string, selector: string, id: string) {
    // Steps run side by side, so each needs a folder of its own for what dbt writes.
    const out = await mkdtemp(path.join(tmpdir(), "dbt-"));
    try {
      const vars = { ds: context().logicalDate.toISOString().slice(0, 10) };
      const env = { DBT_TARGET_PATH: out, DBT_LOG_PATH: out };
      await bash({ cwd: "dbt", env })`dbt ${command} --select ${selector} --vars ${vars}`;
      // dbt also exits with 0 if it selects nothing, as when the manifest is out of date.
      const text = await readFile(path.join(out, "run_results.json"), "utf8");
      const own = RunResults.parse(JSON.parse(text)).results.find((result) => result.unique_id === id);
      return own?.status ?? fail(`dbt did not run ${id}. Run \`dbt parse\`, and build again.`);
    } finally {
      await rm(out, { recursive: true });
    }
  }

  flow(this: Flow<Dbt>) {
    const made = new Map(
      steps.map((node) => {
        const { unique_id: id, resource_type: type } = node;
        const options = { id: id.replaceAll(/[^\w-]/g, "_"), outlets: type === "test" ? [] : [assetOf(node)] };
        return [id, this.step.override(options)(COMMANDS[type]!, selectorOf(node), id)];
      }),
    );
    // What reads a model also waits for the tests of that model alone.
    const guards = new Map<string, string[]>();
    for (const test of steps.filter((node) => node.resource_type === "test")) {
      const [parent, ...others] = parentsOf(test);
      if (parent && others.length === 0) guards.set(parent, [...(guards.get(parent) ?? []), test.unique_id]);
    }
    for (const node of steps) {
      const parents = parentsOf(node);
      const tests = node.resource_type === "test" ? [] : parents.flatMap((id) => guards.get(id) ?? []);
      for (const id of [...parents, ...tests]) chain(made.get(id), made.get(node.unique_id));
    }
  }
}
