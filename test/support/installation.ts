import path from "node:path";
import { fileURLToPath } from "node:url";

/** Tests import sources, so they find the built worker and web app from here. */
export const installationRoot = fileURLToPath(new URL("../..", import.meta.url));

/** The built `taskflow` command. */
export const commandFile = path.join(installationRoot, "dist/taskflow.js");
