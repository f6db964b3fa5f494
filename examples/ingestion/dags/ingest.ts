import { copyFile, mkdir, rm, writeFile } from "node:fs/promises";
import path from "node:path";
import { chain, context, dag, fail, type Flow, task, taskGroup, variable, type XComArg } from "taskflow-ts";
import { z } from "zod";
import sources from "../sources.json" with { type: "json" };

const Table = z.object({
  name: z.string(),
  /** Tables of the same source, listed earlier, that must be loaded first. */
  after: z.array(z.string()).default([]),
  retries: z.int().default(1),
});

const Source = z.object({
  name: z.string(),
  kind: z.enum(["api", "database"]),
  enabled: z.boolean().default(true),
  schedule: z.string().optional(),
  nodes: z.int().positive().default(2),
  tables: z.array(Table),
});

/** A folder stands in for the cluster. */
interface Cluster {
  folder: string;
}

interface Extract {
  file: string;
  rows: number;
}

function ingestionDag(source: z.output<typeof Source>) {
  @dag({ id: `ingest_${source.name}`, schedule: source.schedule, tags: ["ingestion", source.kind], maxActiveRuns: 1 })
  class Ingestion {
    @task.setup()
    async createCluster(nodes: number): Promise<Cluster> {
      const { runId, log } = context();
      const folder = path.join("out/clusters", runId);
      await mkdir(folder, { recursive: true });
      log.info(`Started ${nodes} nodes.`);
      return { folder };
    }

    @task({ pool: source.kind, timeout: "30m" })
    async extract(cluster: Cluster, table: string): Promise<Extract> {
      if (table === (await variable.get("locked_table", z.string().optional()))) fail(`${table} is locked.`);
      const rows = [1, 2, 3].map((id) => ({ id, table }));
      const file = path.join(cluster.folder, `${table}.json`);
      await writeFile(file, JSON.stringify(rows));
      return { file, rows: rows.length };
    }

    @task()
    async load({ file, rows }: Extract) {
      const lake = path.join("out/lake", source.name);
      await mkdir(lake, { recursive: true });
      await copyFile(file, path.join(lake, path.basename(file)));
      return rows;
    }

    @task.teardown()
    async deleteCluster(cluster: Cluster) {
      await rm(cluster.folder, { recursive: true, force: true });
    }

    @taskGroup()
    table(this: Flow<Ingestion>, cluster: XComArg<Cluster>, name: string) {
      return this.load(this.extract(cluster, name));
    }

    flow(this: Flow<Ingestion>) {
      const cluster = this.createCluster(source.nodes);
      const loaded = new Map<string, XComArg<number>>();
      for (const { name, after, retries } of source.tables) {
        const rows = this.table.override({ id: name, defaults: { retries } })(cluster, name);
        for (const other of after) {
          if (!loaded.has(other)) throw new Error(`List ${other} before ${name} in sources.json.`);
          chain(loaded.get(other), rows);
        }
        loaded.set(name, rows);
      }
      chain([...loaded.values()], this.deleteCluster(cluster));
      return Object.fromEntries(loaded);
    }
  }
  return Ingestion;
}

export default z
  .array(Source)
  .parse(sources)
  .filter(({ enabled }) => enabled)
  .map(ingestionDag);
