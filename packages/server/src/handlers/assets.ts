import {
  getLineage,
  listAssetEvents,
  listAssets,
  listAssetWaits,
  listTriggers,
  updateAsset,
} from "@taskflow/runtime/api";
import type { assetRoutes } from "../api/asset-routes.js";
import type { Handlers } from "../service.js";

export const assetHandlers: Handlers<typeof assetRoutes> = {
  listAssets: async (_, { store, scope }) => ({ items: await listAssets(store, scope) }),
  listAssetEvents: (filter, { store, scope }) => listAssetEvents(store, { ...filter, ...scope }),
  async updateAsset(request, { store, scope, refresh, scheduler }) {
    const updated = await updateAsset(store, request, scope);
    await Promise.all([refresh(), scheduler.deliverUpdates()]);
    return updated;
  },
  getLineage: ({ uri }, { store, scope }) => getLineage(store, { uri, ...scope }),
  listAssetWaits: ({ dagId, ...paging }, { store }) => listAssetWaits(store, dagId, paging),
  listTriggers: ({ runId, ...paging }, { store, scope }) => listTriggers(store, runId, { ...paging, ...scope }),
};
