import { type Api, readPages, withApi } from "../api.js";
import { type JsonOption, limitOf, type LimitOption } from "../arguments.js";
import { servedBuild } from "../current-build.js";
import { print, report } from "../output.js";
import { parseJson } from "../params.js";
import { shortTime } from "../states.js";
import { printPage } from "../table.js";

export interface UpdateFlags extends JsonOption {
  logicalDate?: string;
  intervalStart?: string;
  metadata?: string;
  idempotencyKey?: string;
}

/** `withApi`, for work that needs the project's build. */
function withBuild(flags: JsonOption, work: (api: Api) => Promise<void>): Promise<void> {
  return withApi(flags, async (api) => {
    if (api.store) await servedBuild(api.store);
    await work(api);
  });
}

const listed = (names: string[]): string | undefined => [...new Set(names)].join(", ") || undefined;

export function list(flags: JsonOption): Promise<void> {
  return withBuild(flags, async ({ call }) => {
    const page = { ...(await call("listAssets", {})), next: null };
    printPage(flags, page, ["ASSET", "UPDATED BY", "READ BY", "SCHEDULED", "LAST UPDATE"], (asset) => [
      asset.uri,
      listed(asset.producers.map(({ dagId }) => dagId)),
      listed(asset.readers.map(({ dagId }) => dagId)),
      listed(asset.consumers),
      shortTime(asset.lastEvent?.createdAt ?? null),
    ]);
  });
}

export function events(uri: string | undefined, flags: LimitOption): Promise<void> {
  return withApi(flags, async (api) => {
    const page = await readPages(api, "listAssetEvents", { uri }, limitOf(flags));
    printPage(flags, page, ["UPDATED", "ASSET", "LOGICAL DATE", "BY", "STARTED"], (event) => [
      shortTime(event.createdAt),
      event.uri,
      shortTime(event.logicalDate),
      event.dagId === null ? "the API" : `${event.dagId}.${event.taskId} ${event.runId}`,
      listed(event.started.map(({ dagId, runId }) => `${dagId} ${runId}`)),
    ]);
  });
}

export function update(uri: string, flags: UpdateFlags): Promise<void> {
  const { logicalDate, intervalStart, idempotencyKey } = flags;
  const metadata = flags.metadata === undefined ? undefined : parseJson(flags.metadata, "--metadata", `'{"rows":120}'`);
  return withBuild(flags, async ({ call }) => {
    const answer = await call("updateAsset", { uri, logicalDate, intervalStart, metadata, idempotencyKey });
    const what = `${answer.event.uri} for ${answer.event.logicalDate}`;
    report(flags, answer, answer.created ? `Updated ${what}.` : `That key has updated ${what} already.`);
  });
}

export function waits(dagId: string, flags: LimitOption): Promise<void> {
  return withBuild(flags, async (api) => {
    const page = await readPages(api, "listAssetWaits", { dagId }, limitOf(flags));
    if (!flags.json && page.items.length === 0) return print(`No run of ${dagId} waits for an asset.`);
    printPage(flags, page, ["LOGICAL DATE", "HAS", "STATUS"], (wait) => [
      shortTime(wait.logicalDate),
      listed(wait.updated),
      wait.text,
    ]);
  });
}
