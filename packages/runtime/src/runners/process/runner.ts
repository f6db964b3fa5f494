import { connectionSecrets, variableSecrets } from "@taskflow/sdk/secret-rules";
import { waitAtMost } from "../../clock.js";
import { tailLog } from "../../logs/read.js";
import { patiently } from "../../store/patience.js";
import type { Services } from "./protocol.js";
import { CallQueue } from "./call-queue.js";
import { type Journal, journalFolder, readJournals, removeJournals } from "./journal.js";
import { Lanes, type ProcessLane } from "./lanes.js";
import { withDefaults, type ProcessRunnerOptions } from "./options.js";
import { ProcessPool } from "./process-pool.js";
import { Reaper } from "./reaper.js";
import { INTERRUPTED } from "./worker-process.js";
import type { Reason } from "../../graph/types.js";
import { recoveredFrom } from "../recovered.js";
import type { AttemptResult, Caller, Placement, Recovered, Runner, RunnerContext } from "../types.js";

export interface ProcessRunner extends Runner, Caller {
  acquire(placement: Placement, isQuick?: boolean): ProcessLane | Reason;
  recover(ownerId: string): Promise<Recovered<AttemptResult>[]>;
  /** It does not ask the store if it has learnt the secrets of this `SECRETS_VERSION`. */
  learnSecrets(version?: string): Promise<void>;
}

const LOG_TAIL_BYTES = 4000;
/** How long the last output of killed processes may wait for a store that is away, in milliseconds. */
const LONGEST_CLOSE = 10_000;

/** Runs attempts and calls in warm processes on this machine, which it starts on demand. */
export function createProcessRunner(options: ProcessRunnerOptions, context: RunnerContext): ProcessRunner {
  const settings = withDefaults(options);
  const journals = (ownerId: string): string => journalFolder(settings.project.home, ownerId);
  const reaper = new Reaper(settings.project, context.lease);
  let learnt: readonly string[] | undefined;
  let learntVersion: string | undefined;
  const learnSecrets = async (version?: string): Promise<void> => {
    if (version !== undefined && version === learntVersion) return;
    const known = pool.isEmpty ? learnt : await options.host.knownSecrets();
    if (known && known !== learnt) pool.shareSecrets((learnt = known));
    learntVersion = version ?? learntVersion;
  };
  const services = servicesOf(options, (secrets) => pool.shareSecrets(secrets), learnSecrets);
  const incomplete = new Set<Journal>();
  const shared = {
    settings,
    reaper,
    services,
    incomplete,
    secrets: new Set<string>(),
    journalFolder: journals(context.ownerId),
  };
  const pool: ProcessPool = new ProcessPool(shared, options.spare, () => {
    calls.dispatch();
    context.onCapacity();
  });
  let refused = false;
  const onRoom = (): void => {
    if (!refused || pool.closed) return;
    refused = false;
    context.onCapacity();
  };
  const calls = new CallQueue(pool, settings.callTimeout, onRoom);
  const lanes = new Lanes(pool, settings, () => calls.dispatch(), onRoom);

  return {
    acquire(placement, isQuick) {
      const lane = lanes.acquire(placement, isQuick);
      refused ||= !lane;
      return lane ?? { type: "process" };
    },
    call: (build, name, request) => calls.call(build, name, request),
    holdsOnlyCopy: () => [...incomplete].some(({ isHeld }) => isHeld),
    learnSecrets,
    recover: async (ownerId) => recoveredFrom(await readJournals(journals(ownerId))),
    forget: (ownerId) => removeJournals(journals(ownerId)),
    async close() {
      const closing = pool.close({ name: INTERRUPTED, message: "The scheduler stopped while the task was running." });
      calls.dispatch();
      await waitAtMost(LONGEST_CLOSE, closing);
      await reaper.close();
    },
  };
}

function servicesOf(
  { host, logs, blobs }: ProcessRunnerOptions,
  onSecrets: (secrets: string[]) => void,
  learnSecrets: ProcessRunner["learnSecrets"],
): Services {
  /** Another machine may have just stored the value, and with it a secret that no process here knows. */
  const fromAnywhere = async <T>(reading: Promise<T>): Promise<T> => {
    const value = await reading;
    if (value !== null) await learnSecrets();
    return value;
  };
  return {
    ...host,
    pullXCom: (...args) => fromAnywhere(host.pullXCom(...args)),
    readTriggers: (runId) => fromAnywhere(host.readTriggers(runId)),
    readCache: (...args) => fromAnywhere(host.readCache(...args)),
    keepSecrets(texts) {
      onSecrets(texts);
      return host.keepSecrets(texts);
    },
    async getVariable(key) {
      const found = await host.getVariable(key);
      if (!found) return null;
      const { secretsVersion, ...value } = found;
      await learnSecrets(secretsVersion);
      onSecrets(variableSecrets(key, value));
      return value;
    },
    async getConnection(id) {
      const url = await host.getConnection(id);
      if (url) onSecrets(connectionSecrets(url));
      return url;
    },
    logTail: async (log) => (await tailLog(logs, log, LOG_TAIL_BYTES)).text,
    writeBlob: (runId, encoded) => patiently(() => blobs.write(runId, encoded)),
    readBlob: (handle) => patiently(() => blobs.read(handle)),
    removeBlob: (handle) => patiently(() => blobs.remove(handle)),
  };
}
