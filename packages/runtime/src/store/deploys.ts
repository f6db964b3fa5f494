/** The history of which build was made the current one, and by whom. */
import { insertRow, type Queries } from "./database.js";

export interface DeployRow {
  build: string;
  /** `server`: `serve` or `dev` took it from its own files. The others come from `taskflow deploy`. */
  kind: "server" | "upload" | "rollback";
  author: string;
  created_at: number;
}

const MOST_READ = 100;

export async function insertDeploy(db: Queries, { build, kind, author }: Omit<DeployRow, "created_at">): Promise<void> {
  await insertRow(db, "deploys", { build, kind, author, created_at: Date.now() });
}

/** The latest 100, newest first. */
export function readDeploys(db: Queries): Promise<DeployRow[]> {
  return db.all(`SELECT build, kind, author, created_at FROM deploys ORDER BY id DESC LIMIT ${MOST_READ}`);
}

/** The latest deploy, or the latest of one kind. */
export function lastDeploy(db: Queries, kind?: DeployRow["kind"]): Promise<DeployRow | undefined> {
  return db.get("SELECT * FROM deploys WHERE kind = coalesce(?, kind) ORDER BY id DESC LIMIT 1", [kind ?? null]);
}
