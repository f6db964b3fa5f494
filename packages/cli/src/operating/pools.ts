import { counted, deletePool, listPools, setPool } from "@taskflow/runtime/api";
import type { JsonOption } from "../arguments.js";
import { report } from "../output.js";
import { printPage } from "../table.js";
import { withStore } from "../with-store.js";

export function set(name: string, slots: number, flags: JsonOption & { description?: string }): Promise<void> {
  return withStore(async (store) => {
    const pool = await setPool(store, name, { slots, description: flags.description });
    report(flags, pool, `The pool ${name} has ${counted(slots, "slot")}.`);
  });
}

export function list(flags: JsonOption): Promise<void> {
  return withStore(async (store) => {
    const page = { items: await listPools(store), next: null };
    printPage(flags, page, ["POOL", "SLOTS", "USED", "QUEUED", "DESCRIPTION"], (pool) => [
      pool.name,
      pool.slots,
      pool.used,
      pool.waiting,
      pool.description,
    ]);
  });
}

export function remove(name: string, flags: JsonOption): Promise<void> {
  return withStore(async (store) => {
    await deletePool(store, name);
    report(flags, { name, deleted: true }, `Deleted the pool ${name}.`);
  });
}
