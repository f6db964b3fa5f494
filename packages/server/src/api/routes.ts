import { accessRoutes } from "./access-routes.js";
import { adminRoutes } from "./admin-routes.js";
import { assetRoutes } from "./asset-routes.js";
import { dagRoutes } from "./dag-routes.js";
import { deployRoutes } from "./deploy-routes.js";
import { logRoutes } from "./log-routes.js";
import { runRoutes } from "./run-routes.js";

/** Every operation of the API, by its id. */
export const routes = {
  ...dagRoutes,
  ...assetRoutes,
  ...runRoutes,
  ...logRoutes,
  ...adminRoutes,
  ...deployRoutes,
  ...accessRoutes,
};
