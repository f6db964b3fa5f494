// Makes a checkout ready for `npm start` and `npm test`: installs dependencies if they are missing or stale, then builds.
import { execSync } from "node:child_process";
import { statSync } from "node:fs";

const changedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const stale = changedAt("node_modules/.package-lock.json") < changedAt("package-lock.json");
// `npm ci` builds too, through the `prepare` script.
execSync(stale ? "npm ci --no-audit --no-fund" : "node scripts/build.mjs", { stdio: "inherit" });
