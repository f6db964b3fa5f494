import { fileURLToPath } from "node:url";

/** The folder of the running `taskflow-ts` package. Every built module lies directly in its `dist/`. */
export const installationRoot: string = fileURLToPath(new URL("..", import.meta.url));
