import { counted } from "@taskflow/runtime/api";
import { withApi } from "../api.js";
import type { JsonOption } from "../arguments.js";
import { report } from "../output.js";
import { printPage } from "../table.js";

export function set(name: string, slots: number, flags: JsonOption & { description?: string }): Promise<void> {
  return withApi(flags, async ({ call }) => {
    const pool = await call("setPool", { name, slots, description: flags.description });
    report(flags, pool, `The pool ${name} has ${counted(slots, "slot")}.`);
  });
}

export function list(flags: JsonOption): Promise<void> {
  return withApi(flags, async ({ call }) => {
    const page = { ...(await call("listPools", {})), next: null };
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
  return withApi(flags, async ({ call }) => {
    await call("deletePool", { name });
    report(flags, { name, deleted: true }, `Deleted the pool ${name}.`);
  });
}
