import type { ConfigManifest } from "@taskflow/sdk/manifest";
import type { Queries, Table } from "./database.js";
import type { PoolRow } from "./rows.js";

const POOLS: Table<PoolRow> = {
  name: "pools",
  key: ["name"],
  columns: ["name", "slots", "description", "declared", "rate_limit", "rate_per"],
};

/**
 * Creates or updates each pool whose entry in the config is new or has changed since it was last applied.
 * With `onlyNew`, a pool that the store has stays as it is.
 */
export async function applyDeclaredPools(
  db: Queries,
  { pools }: ConfigManifest,
  { onlyNew = false } = {},
): Promise<void> {
  if (!pools) return;
  const stored = new Map((await db.all<PoolRow>("SELECT * FROM pools")).map((row) => [row.name, row.declared]));
  const changed = Object.entries(pools)
    .map(([name, { slots, description = null, rate }]) => ({
      name,
      slots,
      description,
      declared: JSON.stringify({ slots, description, rate }),
      rate_limit: rate?.limit ?? null,
      rate_per: rate?.per ?? null,
    }))
    .filter((row) => (onlyNew ? !stored.has(row.name) : stored.get(row.name) !== row.declared));
  if (changed.length > 0) await db.upsert(POOLS, changed);
}
