/** The file that a worker process starts with. */
import { loadCompiled } from "@taskflow/sdk/compiled-code";

const { exports, keepCode } = loadCompiled<typeof import("./main.js")>("worker-main.cjs");
exports.serveSupervisor(keepCode);
