import { decode, encode } from "@taskflow/sdk/codec";
import { TaskflowError } from "@taskflow/sdk/errors";
import type { InstanceState } from "@taskflow/sdk/scope";
import type { StateEntry } from "../store/instance-state.js";
import type { Attempt } from "./attempt.js";
import { checkKey } from "./keys.js";
import { keepSecretsIn } from "./outside-secrets.js";

const LARGEST_VALUE = 64 * 1024;
const MOST_KEYS = 1000;

/** One kind of an instance's entries. Only its running attempt can change them, so they are read once. */
export class StateEntries implements InstanceState {
  private loaded: Promise<Map<string, Pick<StateEntry, "value" | "cleared">>> | undefined;
  /** The last change under way to each key. A key's changes are made in the order of the calls, and a read waits for them. */
  private readonly changes = new Map<string, Promise<unknown>>();
  /** How many new keys are being written. */
  private adding = 0;

  constructor(
    private readonly attempt: Attempt,
    private readonly kind: StateEntry["kind"],
  ) {}

  readonly get = async <T>(key: string): Promise<T | undefined> => {
    checkKey(key, "A key of the state");
    await this.changes.get(key);
    const entry = (await this.entries()).get(key);
    return entry && (decode(entry.value) as T);
  };

  readonly set = async (key: string, value: unknown): Promise<void> => {
    checkKey(key, "A key of the state");
    const encoded = encode(value, key);
    const bytes = Buffer.byteLength(encoded);
    if (bytes <= LARGEST_VALUE) {
      const kept = keepSecretsIn(this.attempt.around, value, this.attempt.id.runId);
      await Promise.all([this.change(key, encoded), kept && this.attempt.track(kept)]);
      return;
    }
    throw new TaskflowError(
      "invalid",
      `"${key}" takes ${Math.ceil(bytes / 1024)} KiB when encoded, and the limit for a value in the state is ${LARGEST_VALUE / 1024} KiB. Write it to a file and keep the path.`,
    );
  };

  readonly delete = async (key: string): Promise<void> => {
    checkKey(key, "A key of the state");
    return this.change(key, null);
  };

  async list(): Promise<{ key: string; value: unknown; cleared: boolean }[]> {
    await Promise.all(this.changes.values());
    return [...(await this.entries())].map(([key, { value, cleared }]) => ({
      key,
      value: decode(value),
      cleared: cleared === 1,
    }));
  }

  private entries(): NonNullable<StateEntries["loaded"]> {
    const { around, id } = this.attempt;
    return (this.loaded ??= around.host
      .readState(id)
      .then((all) => new Map(all.filter(({ kind }) => kind === this.kind).map((entry) => [entry.key, entry]))));
  }

  private change(key: string, value: string | null): Promise<void> {
    const { around, id } = this.attempt;
    const write = async (): Promise<void> => {
      // A sensor's checks share an attempt number, so the store cannot tell a leftover of the last check from this one.
      if (this.attempt.ended) {
        throw new TaskflowError(
          "conflict",
          `"${id.taskId}" has ended, so "${key}" was not changed in its state. Await each change.`,
        );
      }
      const entries = await this.entries();
      const added = Number(value !== null && !entries.has(key));
      if (added && entries.size + this.adding >= MOST_KEYS) {
        const what = this.kind === "job" ? "outside jobs" : "keys in its state";
        throw new TaskflowError("invalid", `An instance may have ${MOST_KEYS} ${what}. For more, map the task.`);
      }
      this.adding += added;
      try {
        await this.attempt.storePulls();
        await around.host.writeState(id, this.kind, key, value);
      } finally {
        this.adding -= added;
      }
      if (value === null) entries.delete(key);
      else entries.set(key, { value, cleared: 0 });
    };
    const written = Promise.resolve(this.changes.get(key)).then(write);
    // The caller hears of a failure. The next change only waits its turn.
    const settled: Promise<unknown> = written
      .catch(() => {})
      .then(() => this.changes.get(key) === settled && this.changes.delete(key));
    this.changes.set(key, settled);
    return this.attempt.track(written);
  }
}
