/** What limits a query to the DAGs that its caller may see. */
import { ofDag } from "../store/dag-history.js";
import { placeholders, type Queries } from "../store/database.js";
import type { Condition } from "./sql.js";

export interface Scope {
  /** Only what belongs to these DAGs. Default: all. */
  dagIds?: ReadonlySet<string> | undefined;
}

/** The rows whose `column` names a DAG of the scope. */
export function inScope({ dagIds }: Scope, column = "dag_id"): Condition {
  if (dagIds === undefined) return ["1 = 1"];
  return dagIds.size === 0 ? ["1 = 0"] : [`${column} IN (${placeholders([...dagIds])})`, ...dagIds];
}

/** The rows of the DAG that a filter names, under all its ids. With no such filter, every row. */
export async function ofChosenDag(db: Queries, { dagId }: { dagId?: string | undefined }): Promise<Condition> {
  return dagId === undefined ? ["1 = 1"] : ofDag(db, dagId);
}

export async function dagOfRun(db: Queries, runId: string): Promise<string | undefined> {
  return (await db.get<{ dag_id: string }>("SELECT dag_id FROM runs WHERE run_id = ?", [runId]))?.dag_id;
}

export async function dagOfBackfill(db: Queries, id: string): Promise<string | undefined> {
  return (await db.get<{ dag_id: string }>("SELECT dag_id FROM backfills WHERE id = ?", [id]))?.dag_id;
}
