import { counted, findProject, readBuild } from "@taskflow/runtime/api";
import type { Output } from "@taskflow/server/api/types";
import { type Api, withApi } from "../api.js";
import type { JsonOption } from "../arguments.js";
import { ensureBuild } from "../building.js";
import { report } from "../output.js";
import { shortTime } from "../states.js";
import { printPage } from "../table.js";

export interface DeployFlags extends JsonOption {
  manifest?: string;
  rollback?: string | true;
  list?: boolean;
}

async function upload(api: Api, manifestPath: string | undefined): Promise<Output<"deployBuild">> {
  const { manifest, files } = await readBuild(manifestPath ?? (await ensureBuild(findProject())));
  const encoded = Array.from(files, ([name, content]) => [name, Buffer.from(content).toString("base64")]);
  return api.call("deployBuild", { manifest: JSON.stringify(manifest), files: Object.fromEntries(encoded) });
}

async function list(api: Api, flags: JsonOption): Promise<void> {
  const { items } = await api.call("listDeploys", {});
  printPage(flags, { items, next: null }, ["BUILD", "TIME", "KIND", "BY"], ({ build, at, kind, by }) => [
    build,
    shortTime(at),
    kind,
    by,
  ]);
}

export function deploy(flags: DeployFlags): Promise<void> {
  const { manifest, rollback } = flags;
  return withApi(flags, async (api) => {
    if (flags.list) return list(api, flags);
    const deployed = await (rollback === undefined
      ? upload(api, manifest)
      : api.call("rollBack", { build: rollback === true ? undefined : rollback }));
    const verb = rollback === undefined ? "Deployed" : "Rolled back to";
    report(
      flags,
      deployed,
      `${verb} the build ${deployed.build}, with ${counted(deployed.dags, "DAG")}. Runs that have started keep theirs.`,
    );
  });
}
