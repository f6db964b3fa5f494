/** Holds a remote worker's output back for a moment, so that a short log shares the statement of its attempt's result. */
import { messageOf } from "@taskflow/sdk/errors";
import type { LogId, LogPiece } from "../../logs/types.js";
import { logName } from "../../storage/overlay.js";
import type { DatabaseLogStore, Follower } from "../../store/logs.js";

/** Output that no result has taken along is stored after between one and two of these, in milliseconds. */
const HOLD_TIME = 25;
/** Once more bytes than this are held, they are stored at once. */
const MOST_HELD = 64 << 10;

export class HeldLogs {
  /** By `logName`. A log `isDue` once it has been held for a `HOLD_TIME`. */
  readonly #held = new Map<string, { pieces: LogPiece[]; isDue: boolean }>();
  /** The latest write of each log, while that is under way. */
  readonly #writes = new Map<string, Promise<void>>();
  #bytes = 0;
  #timer: NodeJS.Timeout | undefined;
  #hurrying: Promise<void> = Promise.resolve();
  #hasWarned = false;

  constructor(private readonly logs: DatabaseLogStore) {}

  /** Resolves once earlier output of these logs is stored, so that a task cannot outrun the store. */
  async hold(pieces: readonly LogPiece[]): Promise<void> {
    const names = pieces.map((piece) => {
      const name = logName(piece.id);
      const held = this.#held.get(name) ?? { pieces: [], isDue: false };
      this.#held.set(name, held);
      held.pieces.push(piece);
      this.#bytes += piece.bytes.length;
      return name;
    });
    if (this.#bytes > MOST_HELD) return this.storeAll();
    this.#timer ??= setTimeout(() => this.#storeDue(), HOLD_TIME);
    await Promise.all(names.flatMap((name) => this.#writes.get(name) ?? []));
  }

  /** Runs `follower` no earlier than all the output of these logs is stored. */
  storeBefore(ids: readonly LogId[], follower: Follower): Promise<void> {
    return this.#store(this.#held.size + this.#writes.size > 0 ? ids.map(logName) : [], follower);
  }

  /** Stores all that is held, as soon as the last such write is over. */
  hurry(): void {
    if (this.#held.size > 0) this.#hurrying = this.#hurrying.then(() => this.#store([...this.#held.keys()]));
  }

  storeAll(): Promise<void> {
    return this.#store([...this.#held.keys(), ...this.#writes.keys()]);
  }

  #storeDue(): void {
    void this.#store([...this.#held].flatMap(([name, { isDue }]) => (isDue ? name : [])));
    for (const held of this.#held.values()) held.isDue = true;
    this.#timer = this.#held.size > 0 ? this.#timer!.refresh() : undefined;
  }

  async #store(names: readonly string[], follower?: Follower): Promise<void> {
    const taken = names.filter((name) => this.#held.has(name));
    const pieces = [...new Set(taken)].flatMap((name) => this.#held.get(name)!.pieces);
    for (const { bytes } of pieces) this.#bytes -= bytes.length;
    const write = Promise.all(names.flatMap((name) => this.#writes.get(name) ?? []))
      .then(() => this.logs.appendAll(pieces, follower))
      .catch(async (error: unknown) => {
        if (pieces.length === 0) throw error;
        // A log that the store refuses is no reason to fail, and so repeat, a task that did its work.
        await this.logs.appendAll([], follower);
        if (!this.#hasWarned)
          process.emitWarning(`Output of "${pieces[0]!.id.taskId}" is being lost. ${messageOf(error)}`);
        this.#hasWarned = true;
      });
    const settled = write.catch(() => {});
    for (const name of taken) {
      this.#held.delete(name);
      this.#writes.set(name, settled);
    }
    await settled;
    for (const name of taken) if (this.#writes.get(name) === settled) this.#writes.delete(name);
    return write;
  }
}
