import { deploy, isoTime, readDeploys, receiveBuild, rollBack } from "@taskflow/runtime/api";
import type { deployRoutes } from "../api/deploy-routes.js";
import type { Handlers } from "../service.js";

export const deployHandlers: Handlers<typeof deployRoutes> = {
  async listDeploys(_, { store }) {
    const rows = await readDeploys(store.db);
    return {
      items: rows.map(({ build, kind, author, created_at }) => ({ build, kind, by: author, at: isoTime(created_at) })),
    };
  },
  async deployBuild({ manifest, files }, { store, caller, refresh }) {
    const contents = Object.entries(files).map(([name, text]) => [name, Buffer.from(text, "base64")] as const);
    const build = await receiveBuild(manifest, new Map(contents));
    await deploy(store, build, { kind: "upload", author: caller.name });
    await refresh();
    return { build: build.manifest.hash, dags: build.manifest.dags.length };
  },
  async rollBack({ build }, { store, caller, refresh }) {
    const { hash, dags } = await rollBack(store, build, caller.name);
    await refresh();
    return { build: hash, dags: dags.length };
  },
};
