/** The JSON that queries return, as zod schemas and their types. This is all that the web app sees of `api.ts`. */
export * from "./assets.js";
export * from "./awaited.js";
export * from "./common.js";
export * from "./dags.js";
export * from "./forecast.js";
export * from "./pools.js";
export * from "./runs.js";
export * from "./reruns.js";
