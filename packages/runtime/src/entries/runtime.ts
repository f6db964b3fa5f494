export { openRuntime, type EndedRun, type Runtime, type RuntimeOptions } from "../embedded.js";
