import type { Zone } from "./format.js";
import { savedStore } from "./store.js";

/** The colour scheme. Default: the system's. */
export const theme = savedStore<"system" | "light" | "dark">("theme", "system");

/** The zone in which times are shown and entered. Default: the browser's. */
export const zone = savedStore<Zone>("zone", "local");
