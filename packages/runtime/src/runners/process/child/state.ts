import { setImmediate } from "node:timers";
import type { BlobStore } from "../../../blobs/types.js";
import type { Catalog } from "../../../builds/catalog.js";
import { liveMembers } from "../process-group.js";
import { Masker } from "../../../logs/mask.js";
import { environmentSecrets } from "../../../secrets/environment.js";
import { addOutsideSecret } from "../../../worker/outside-secrets.js";
import { sole, type WorkScope } from "../../../worker/scope.js";
import type { Surroundings } from "../../../worker/surroundings.js";
import { breakAtFirstMethod } from "./debugger.js";
import { Environment } from "./environment.js";
import { Leftovers } from "./leftovers.js";
import { Output } from "./output.js";
import { send, services } from "./pipes.js";
import { Program } from "./program.js";
import { Threads } from "./threads.js";
import { Meter } from "./usage.js";
import type { Setup } from "../protocol.js";

/** A process never forgets a secret, so one that has learnt this many beyond the store's makes way for a new one. */
const MOST_SECRETS = 50_000;
/** Every machine has the store's URLs and its key. */
const OF_THIS_MACHINE = /^TASKFLOW_(?!(DATABASE_URL|BROKER_URL|SECRET_KEY)$)/;

/** What the attempts and calls of one worker process share, and whether the process is still fit for more. */
export class WorkerState {
  readonly output: Output;
  readonly program: Program;
  readonly leftovers: Leftovers = new Leftovers();
  readonly meter: Meter = new Meter();
  readonly around: Surroundings;
  private readonly environment = new Environment();
  private readonly masker = new Masker();
  private knownSecrets: Promise<void> | "learnt" | undefined;
  private secretLimit = Infinity;
  /** Set by `spoil`. */
  spoiled = false;
  private active = 0;

  constructor(
    readonly setup: Setup,
    manifest: Catalog,
  ) {
    const addSecret = (secret: string): void => this.addSecret(secret);
    const { environment } = this;
    const output = (this.output = new Output(setup.tag, () => this.spoil()));
    const program = (this.program = new Program(manifest, setup.folder, environment, addSecret, () => this.spoil()));
    const threads = new Threads(output, (...started) => this.leftovers.noteThread(...started));
    // Any task can print its environment, so the secrets in it are known from the start.
    environmentSecrets().forEach(addSecret);
    this.around = {
      host: services,
      blobs: blobsOf(setup),
      hasXComBackend: program.manifest.config.xcomBackend ?? false,
      hasSecretsBackend: program.manifest.config.secretsBackend,
      buildFolder: setup.folder,
      get readWatch() {
        return environment.readWatch;
      },
      callTimeout: setup.callTimeout,
      isTrial: setup.isTrial,
      beforeMethod: setup.inspectPort === undefined ? undefined : breakAtFirstMethod(setup.inspectPort),
      plan: (dagId) => program.plan(dagId),
      dag: (dagId) => this.withKnownSecrets(program.dag(dagId)),
      config: async () => this.withKnownSecrets(program.config()),
      emailNotifier: (to) => program.emailNotifier(to),
      readTemplate: (file) => program.readTemplate(file),
      addSecret,
      mask: (text) => this.masker.mask(text),
      write: (scope, data) => output.write(scope, data),
      logTail: services.logTail,
      turn: turnstile(),
      printed: () => (sole.scope ? threads.settled() : undefined),
      ended: (scope) => {
        output.close(scope);
        if (scope.abandoned) this.spoil();
      },
    };
    // A task may read these from `process.env` and pass one on, to a machine whose environment lacks it.
    for (const secret of environmentSecrets(OF_THIS_MACHINE)) addOutsideSecret(this.around, secret);
  }

  /** Comes before an attempt or a call. */
  begin(attempt?: WorkScope): void {
    if (this.active++ === 0) this.environment.restore();
    // With no folder for blobs, other machines share the store, and one of them may have put a backend's secret in an input.
    if (this.around.hasSecretsBackend && this.setup.blobFolder === undefined) this.knownSecrets = undefined;
    if (attempt && this.output.announceAll) this.output.announce(attempt);
  }

  /** Comes after an attempt or a call. Returns whether the process must go. */
  finish(): boolean {
    if (--this.active === 0 && this.output.lent) {
      this.output.lent = false;
      if (liveMembers(process.pid).some((pid) => pid !== process.pid)) this.spoil();
    }
    return this.spoiled;
  }

  spoil(): void {
    if (!this.spoiled) send({ type: "spoiled" });
    this.spoiled = true;
  }

  /** Holds user code back until the store's secrets are masked, since a value from another process may hold any of them. */
  private withKnownSecrets<T>(loaded: T | Promise<T>): T | Promise<T> {
    if (this.knownSecrets === "learnt") return loaded;
    this.knownSecrets ??= this.around.host.knownSecrets().then(
      (known) => {
        // Only the store says that a Variable with an ordinary name is secret, and so is its override.
        const { real } = this.environment;
        const overrides = Object.keys(real).filter((name) => name.startsWith("TASKFLOW_VAR_"));
        for (const secret of known) {
          this.addSecret(secret);
          if (overrides.some((name) => real[name]!.includes(secret))) addOutsideSecret(this.around, secret);
        }
        this.knownSecrets = "learnt";
        this.secretLimit = Math.min(this.secretLimit, this.masker.size + MOST_SECRETS);
      },
      () => void (this.knownSecrets = undefined),
    );
    return Promise.all([loaded, this.knownSecrets]).then(([value]) => value);
  }

  private addSecret(secret: string): void {
    if (this.masker.add(secret)) this.output.mark({ type: "secret", secret });
    if (this.masker.size > this.secretLimit) this.spoil();
  }
}

/**
 * Lets callers pass one at a time, two turns of the event loop apart. A callback that does not wait has been reported
 * by then, so it is not repeated if the next takes the process down.
 */
function turnstile(): () => Promise<void> {
  let last = Promise.resolve();
  return () => (last = last.then(() => new Promise((resolve) => setImmediate(() => setImmediate(resolve)))));
}

function blobsOf({ blobFolder }: Setup): Surroundings["blobs"] {
  if (blobFolder === undefined) {
    return { write: services.writeBlob, read: services.readBlob, remove: services.removeBlob };
  }
  // Most processes never meet a large value, and need not load node:crypto.
  const files = async (): Promise<BlobStore> => new (await import("../../../blobs/files.js")).FileBlobStore(blobFolder);
  return {
    // If the disk is full, the supervisor waits for room, and holds the attempt's timeout meanwhile.
    write: async (runId, encoded) =>
      (await files()).write(runId, encoded).catch(() => services.writeBlob(runId, encoded)),
    // Only the supervisor can read one that has moved to the config's `storage`.
    read: async (handle) => (await files()).read(handle).catch(() => services.readBlob(handle)),
    remove: async (handle) => (await files()).remove(handle),
  };
}
