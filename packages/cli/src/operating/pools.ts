import { counted } from "@taskflow/runtime/api";
import { TaskflowError } from "@taskflow/sdk/errors";
import { formatRate, parseRate, RATE_FORM } from "@taskflow/sdk/pools";
import { withApi } from "../api.js";
import type { JsonOption } from "../arguments.js";
import { report } from "../output.js";
import { printPage } from "../table.js";

export async function set(
  name: string,
  slots: number,
  flags: JsonOption & { description?: string; rate?: string },
): Promise<void> {
  const rate = flags.rate === "none" ? null : parseRate(flags.rate ?? "");
  if (flags.rate !== undefined && rate === undefined)
    throw new TaskflowError("invalid", `--rate must be ${RATE_FORM}, or "none", not "${flags.rate}".`);
  return withApi(flags, async ({ call }) => {
    const pool = await call("setPool", { name, slots, rate, description: flags.description });
    report(
      flags,
      pool,
      `The pool ${name} has ${counted(slots, "slot")}${pool.rate ? `, and a rate of ${formatRate(pool.rate)}` : ""}.`,
    );
  });
}

export function list(flags: JsonOption): Promise<void> {
  return withApi(flags, async ({ call }) => {
    const page = { ...(await call("listPools", {})), next: null };
    printPage(flags, page, ["POOL", "SLOTS", "USED", "QUEUED", "RATE", "DESCRIPTION"], (pool) => [
      pool.name,
      pool.slots,
      pool.used,
      pool.waiting,
      pool.rate && formatRate(pool.rate),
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
