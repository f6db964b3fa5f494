/** Asks another Taskflow server about a run. The token goes into one header, and into no text that leaves this file. */
import type { IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import { connectionFailure, TaskflowError } from "@taskflow/sdk/errors";
import { parseConnection } from "@taskflow/sdk/connection";
import { send } from "@taskflow/sdk/http/send";
import { connectionOverride, MASK, overrideName } from "@taskflow/sdk/secret-rules";
import type { ServerAnswer, ServerQuestion } from "../machine/ports.js";
import { AwaitedRun } from "../queries/shapes/awaited.js";
import type { Caller } from "../runners/types.js";
import type { SchedulerStore } from "./types.js";

const TIMEOUT = 10_000;
const TOO_SLOW = `it did not answer within ${TIMEOUT / 1000} seconds`;
/** The codes of the API's refusals that asking again cannot mend. */
const FINAL_CODES: unknown[] = ["invalid", "unauthorized", "forbidden", "not_found"];
const LONGEST_MESSAGE = 500;

export async function askServer(
  { builds, secrets }: SchedulerStore,
  caller: Caller,
  build: string,
  { connection: id, dagId, logicalDate, ...others }: ServerQuestion,
): Promise<ServerAnswer> {
  let url = connectionOverride(id);
  try {
    // Only a worker runs the config's code.
    if (url === undefined && (await builds.manifest(build)).config.secretsBackend)
      url = (await caller.call(build, "readConnection", { id })) ?? undefined;
  } catch (error) {
    return { problem: connectionFailure(error).slice(0, LONGEST_MESSAGE) };
  }
  const { address, token } = serverOf(id, url ?? (await secrets?.getConnection(id)));
  const quote = (text: string): string => text.replaceAll(token, MASK).slice(0, LONGEST_MESSAGE);
  const fields = Object.entries({ logicalDate: new Date(logicalDate).toISOString(), ...others });
  const query = new URLSearchParams(
    fields.flatMap(([name, value]): [string, string][] => (value ? [[name, String(value)]] : [])),
  );

  const request = {
    method: "GET",
    url: new URL(`${address}/api/v1/dags/${encodeURIComponent(dagId)}/awaited?${query.toString()}`),
    headers: { authorization: `Bearer ${token}`, "accept-encoding": "identity" },
    body: undefined,
    settings: {},
  };
  const deadline = AbortSignal.timeout(TIMEOUT);
  let response: IncomingMessage;
  try {
    response = await send(request, (sent) =>
      deadline.addEventListener("abort", () => sent.destroy(new Error(TOO_SLOW))),
    );
  } catch (error) {
    return { problem: quote(connectionFailure(error)) };
  }
  const isOk = response.statusCode === 200;
  const body = (await json(response).catch(() => null)) as { error?: { code?: unknown; message?: unknown } } | null;
  const answer = AwaitedRun.safeParse(body);
  if (isOk && answer.success) return { ...answer.data, logicalDate: Date.parse(answer.data.logicalDate) };
  // A proxy answers in its own way while the server behind it is down.
  if (!FINAL_CODES.includes(body?.error?.code))
    return { problem: `it answered with status ${response.statusCode}${isOk ? ", but not as Taskflow does" : ""}` };
  const message = `The server of connection "${id}" refused: ${quote(String(body!.error!.message))}`;
  throw new TaskflowError("failed", `${message} Check the ids, and that the connection's token may view "${dagId}".`);
}

function serverOf(id: string, url: string | undefined): { address: string; token: string } {
  const fix = `Set it to https://:TOKEN@HOST, with \`taskflow connections set ${id}\` or ${overrideName("CONN", id)}.`;
  if (url === undefined) throw new TaskflowError("not_found", `Connection "${id}" is not set. ${fix}`);
  const { type, password: token = "" } = parseConnection(id, url);
  const parsed = URL.parse(url);
  if (parsed && /^https?$/.test(type) && /^[!-~]+$/.test(token))
    return { address: parsed.origin + parsed.pathname.replace(/(\/api\/v1)?\/?$/, ""), token };
  throw new TaskflowError(
    "invalid",
    `Connection "${id}" is not a server's address with a token as its password. ${fix}`,
  );
}
