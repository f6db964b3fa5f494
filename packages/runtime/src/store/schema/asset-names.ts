import { assetName, assetNames } from "@taskflow/sdk/asset-names";
import type { Transaction } from "../database.js";

/** Takes the credentials out of the stored URIs of assets, so that earlier updates still count for their schedules. */
export async function nameAssets(tx: Transaction): Promise<void> {
  const stored = "SELECT uri FROM asset_events UNION SELECT uri FROM asset_triggers";
  for (const { uri } of await tx.all<{ uri: string }>(stored)) {
    const name = assetName(uri);
    if (name === uri) continue;
    // A task that had two spellings of one asset made one update.
    await tx.run(
      `DELETE FROM asset_events WHERE uri = ? AND EXISTS (SELECT 1 FROM asset_events same WHERE same.uri = ?
        AND same.run_id = asset_events.run_id AND same.task_id = asset_events.task_id
        AND same.map_key = asset_events.map_key AND same.created_at = asset_events.created_at)`,
      [uri, name],
    );
    for (const table of ["asset_events", "asset_triggers"])
      await tx.run(`UPDATE ${table} SET uri = ? WHERE uri = ?`, [name, uri]);
  }
  for (const { used_uris } of await tx.all<{ used_uris: string }>("SELECT DISTINCT used_uris FROM asset_dates")) {
    const names = JSON.stringify(assetNames(JSON.parse(used_uris) as string[]));
    if (names !== used_uris)
      await tx.run("UPDATE asset_dates SET used_uris = ? WHERE used_uris = ?", [names, used_uris]);
  }
}
