import { adminRoutes } from "./admin-routes.js";
import { dagRoutes } from "./dag-routes.js";
import { runRoutes } from "./run-routes.js";

/** Every operation of the API, by its id. */
export const routes = { ...dagRoutes, ...runRoutes, ...adminRoutes };
