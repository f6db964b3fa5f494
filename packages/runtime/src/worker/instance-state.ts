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
  /** Changes are made one at a time, in the order of the calls, and a read waits for those before it. */
  private lastChange: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly attempt: Attempt,
    private readonly kind: StateEntry["kind"],
  ) {}

  readonly get = async <T>(key: string): Promise<T | undefined> => {
    checkKey(key, "A key of the state");
    await this.lastChange;
    const entry = (await this.entries()).get(key);
    return entry && (decode(entry.value) as T);
  };

  readonly set = async (key: string, value: unknown): Promise<void> => {
    checkKey(key, "A key of the state");
    const encoded = encode(value, key);
    const bytes = Buffer.byteLength(encoded);
    if (bytes <= LARGEST_VALUE) {
      const kept = keepSecretsIn(this.attempt.around, value);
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
    await this.lastChange;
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
      if (value !== null && !entries.has(key) && entries.size >= MOST_KEYS) {
        const what = this.kind === "job" ? "outside jobs" : "keys in its state";
        throw new TaskflowError("invalid", `An instance may have ${MOST_KEYS} ${what}. For more, map the task.`);
      }
      await around.host.writeState(id, this.kind, key, value);
      if (value === null) entries.delete(key);
      else entries.set(key, { value, cleared: 0 });
    };
    const written = this.lastChange.then(write);
    // The caller hears of a failure. The next change only waits its turn.
    this.lastChange = written.catch(() => {});
    return this.attempt.track(written);
  }
}
