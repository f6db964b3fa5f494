/** Gets a command to the run's owner: this scheduler, one that it becomes, or another process through the store. */
import { decode, encode } from "@taskflow/sdk/codec";
import { isTaskflowError, messageOf, TaskflowError, type ErrorKind, type FieldIssue } from "@taskflow/sdk/errors";
import { sleep, type Timers } from "../clock.js";
import { noSuchRun } from "../machine/machine.js";
import type { Command, CommandResult } from "../machine/types.js";
import { insertCommand, readOpenCommands, readReply, removeCommand, setReply, takenBy } from "../store/commands.js";
import type { Database } from "../store/database.js";
import { isRegistered } from "../store/owners.js";
import { readRun } from "../store/run-reads.js";
import type { Loop } from "./loop.js";

const POLL_INTERVAL = 20;
/** How long a live owner may take to pick a command up, in milliseconds. */
const OWNER_TIMEOUT = 60_000;

type StoredReply = { result: CommandResult } | { kind: ErrorKind; message: string; issues: readonly FieldIssue[] };

export interface RouterParts {
  db: Database;
  loop: Loop;
  timers: Timers;
  owner: string;
  owns(runId: string): boolean;
  releaseDeadOwners(): Promise<void>;
  /** Repeats work while the store is away. */
  persist<T>(work: () => Promise<T>): Promise<T>;
}

export class Router {
  /** How many commands of other processes it has taken and not answered. */
  serving = 0;

  constructor(private readonly parts: RouterParts) {}

  async send(runId: string, command: Command): Promise<CommandResult> {
    const { loop, timers, owns } = this.parts;
    const isPreview = "preview" in command && command.preview;
    for (; ; await sleep(timers, POLL_INTERVAL)) {
      const other = isPreview || owns(runId) || loop.hasEnded ? undefined : await this.#otherOwner(runId);
      const result = await (other ? this.#ask(other, runId, command) : loop.request("command", { runId, command }));
      if (result) return result;
    }
  }

  /** Applies the commands that other processes have left for this scheduler's runs. */
  async serveOthers(): Promise<void> {
    const { db, owner, owns, persist } = this.parts;
    for (const { id, run_id: runId, command } of await readOpenCommands(db)) {
      if (!owns(runId) || !(await persist(() => setReply(db, id, owner, takenBy(owner))))) continue;
      this.serving++;
      void this.#serve(id, runId, command).finally(() => this.serving--);
    }
  }

  async #serve(id: number, runId: string, command: string): Promise<void> {
    const { db, owner, loop, persist } = this.parts;
    let answer: StoredReply;
    try {
      answer = { result: await this.send(runId, decode(command) as Command) };
    } catch (error) {
      // The sender sees this owner go, and sends the command again.
      if (loop.hasEnded) return;
      const { kind, issues } = isTaskflowError(error) ? error : ({ kind: "failed", issues: [] } as const);
      answer = { message: messageOf(error), kind, issues };
    }
    await persist(() => setReply(db, id, owner, JSON.stringify(answer))).catch(() => {});
  }

  async #otherOwner(runId: string): Promise<string | undefined> {
    const { db, owner, releaseDeadOwners } = this.parts;
    await releaseDeadOwners();
    const run = await readRun(db, runId);
    if (!run) throw noSuchRun(runId);
    return run.owner !== null && run.owner !== owner && (await isRegistered(db, run.owner)) ? run.owner : undefined;
  }

  /** Gives `undefined` if the owner died or let go of the run without answering. */
  async #ask(owner: string, runId: string, command: Command): Promise<CommandResult | undefined> {
    const { db, timers, releaseDeadOwners } = this.parts;
    const id = await insertCommand(db, runId, encode(command));
    for (const giveUpAt = timers.now() + OWNER_TIMEOUT; ; await sleep(timers, POLL_INTERVAL)) {
      const row = await readReply(db, id);
      if (!row) return undefined;
      const { reply } = row;
      if (reply?.startsWith("{")) {
        await removeCommand(db, id, reply);
        const answer = JSON.parse(reply) as StoredReply;
        if ("result" in answer) return answer.result;
        throw new TaskflowError(answer.kind, answer.message, answer.issues);
      }
      await releaseDeadOwners();
      const taker = reply?.slice(takenBy("").length);
      const isGone = taker ? !(await isRegistered(db, taker)) : (await readRun(db, runId))?.owner !== owner;
      if (isGone && (await removeCommand(db, id, reply))) return undefined;
      if (!taker && timers.now() > giveUpAt && (await removeCommand(db, id, reply))) {
        const message = `The process that owns the run ${runId} does not answer, and nothing was changed. If it is suspended, continue or end it.`;
        throw new TaskflowError("conflict", message);
      }
    }
  }
}
