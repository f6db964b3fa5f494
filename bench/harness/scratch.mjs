// The temporary folder of one benchmark run.
import { chmodSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";

const root = realpathSync(mkdtempSync(path.join(tmpdir(), "taskflow-bench-")));
chmodSync(root, 0o755); // PostgreSQL may run as another user.

export const remove = (folder) => rmSync(folder, { recursive: true, force: true, maxRetries: 5 });

process.on("exit", () => (process.argv.includes("--keep") ? console.error(`Kept ${root}`) : remove(root)));
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

export const newFolder = (name, parent = root) => mkdtempSync(path.join(parent, `${name}-`));
