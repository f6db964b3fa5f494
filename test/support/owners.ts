import type { Database } from "@taskflow/runtime/store/database";
import { registerOwner } from "@taskflow/runtime/store/owners";
import { onTestFinished } from "vitest";

/** An owner that leaves when the test ends. */
export async function register(db: Database, kind: "serve" | "worker") {
  const owner = await registerOwner(db, undefined, kind, () => {});
  onTestFinished(() => owner.leave(true));
  return owner;
}
