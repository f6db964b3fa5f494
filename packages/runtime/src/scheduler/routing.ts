/** Gets a command to the run's owner: this scheduler, one that it becomes, or another process through the store. */
import { setTimeout as sleep } from "node:timers/promises";
import { decode, encode } from "@taskflow/sdk/codec";
import { isTaskflowError, messageOf, TaskflowError, type ErrorKind, type FieldIssue } from "@taskflow/sdk/errors";
import { reapDeadOwners, storedRun, takeOver } from "./adoption.js";
import { applyCommand, buildAfter } from "./commands.js";
import { previewClear } from "./edits.js";
import type { Engine } from "./engine.js";
import type { LiveRun } from "./live-run.js";
import { isRelaying } from "./relay.js";
import { Remains } from "./remains.js";
import { StoredInstances } from "./stored-instances.js";
import type { Command, CommandResult } from "./types.js";

const RETRY_INTERVAL = 20;
/** How long a live owner may take to pick a command up, in milliseconds. */
const OWNER_TIMEOUT = 60_000;
/** The reply of a command that its owner is working on. */
const TAKEN = "";

type Reply = { result: CommandResult } | { kind: ErrorKind; message: string; issues: readonly FieldIssue[] };

export async function sendCommand(engine: Engine, runId: string, command: Command): Promise<CommandResult> {
  const { db, builds } = engine.store;
  if (command.type === "clear" && command.preview) {
    const { build, dag_id: dagId } = await storedRun(engine, runId);
    return { affected: await previewClear(db, runId, await builds.plan(build, dagId), command) };
  }
  for (; ; await sleep(RETRY_INTERVAL)) {
    const run = engine.runs.get(runId);
    const result = await (run ? applyHere(engine, run, command) : applyElsewhere(engine, runId, command));
    if (result) return result;
  }
}

/**
 * Reading a large run takes long, so it is done before the exclusive step while the run goes on. Under one graph rows
 * are only ever written, and those that were meanwhile bring the reading up to date.
 */
async function applyHere(engine: Engine, run: LiveRun, command: Command): Promise<CommandResult | undefined> {
  const read = (): Promise<StoredInstances> =>
    StoredInstances.read(engine.store, run.row, buildAfter(run.row, command));
  const { graph } = run;
  const needsRows = command.type !== "cancel" && command.type !== "approve";
  const written = graph && needsRows ? engine.watches.gather(run.id) : undefined;
  try {
    const early = written && (await read());
    return await engine.loop.exclusive(async () => {
      if (engine.runs.get(run.id) !== run || isRelaying(run)) return undefined;
      return applyCommand(engine, run, command, () =>
        early && run.graph === graph ? early.catchUp(written.rows) : read(),
      );
    });
  } finally {
    written?.stop();
  }
}

async function applyElsewhere(engine: Engine, runId: string, command: Command): Promise<CommandResult | undefined> {
  await reapDeadOwners(engine);
  const seen = await storedRun(engine, runId);
  if (seen.owner === engine.owner.id) return undefined;
  if (await isAlive(engine, seen.owner)) return askOwner(engine, runId, seen.owner!, command);
  const remains = await Remains.of(engine, seen.owner);
  const stored = await StoredInstances.read(engine.store, seen, buildAfter(seen, command));
  return engine.loop.exclusive(async () => {
    const run = await takeOver(engine, { seen, remains, stored });
    return run && applyCommand(engine, run, command, async () => stored);
  });
}

async function isAlive({ store }: Engine, owner: string | null): Promise<boolean> {
  return owner !== null && (await store.db.get("SELECT 1 FROM owners WHERE id = ?", [owner])) !== undefined;
}

/** Gives `undefined` if the owner died or let go of the run without answering. */
async function askOwner(
  engine: Engine,
  runId: string,
  owner: string,
  command: Command,
): Promise<CommandResult | undefined> {
  const { db } = engine.store;
  const insert = "INSERT INTO commands (run_id, command) VALUES (?, ?) RETURNING id";
  const { id } = (await db.transaction((tx) => tx.get<{ id: number }>(insert, [runId, encode(command)])))!;
  const withdraw = (reply: string | null): Promise<number> =>
    db.run("DELETE FROM commands WHERE id = ? AND coalesce(reply, 'none') = ?", [id, reply ?? "none"]);
  for (const giveUpAt = Date.now() + OWNER_TIMEOUT; ; await sleep(RETRY_INTERVAL)) {
    const row = await db.get<{ reply: string | null }>("SELECT reply FROM commands WHERE id = ?", [id]);
    if (!row) return undefined;
    const { reply } = row;
    if (reply) {
      await withdraw(reply);
      const answer = JSON.parse(reply) as Reply;
      if ("result" in answer) return answer.result;
      throw new TaskflowError(answer.kind, answer.message, answer.issues);
    }
    await engine.owner.fenceDead();
    const gone =
      !(await isAlive(engine, owner)) || (reply === null && (await storedRun(engine, runId)).owner !== owner);
    if (gone && (await withdraw(reply))) return undefined;
    if (reply === null && Date.now() > giveUpAt && (await withdraw(reply))) {
      const message = `The process that owns the run ${runId} does not answer, and nothing was changed. If it is suspended, continue or end it.`;
      throw new TaskflowError("conflict", message);
    }
  }
}

/** Applies the commands that other processes left for this scheduler's runs. */
export async function answerCommands(engine: Engine): Promise<void> {
  const { db } = engine.store;
  const sql = "SELECT id, run_id, command FROM commands WHERE reply IS NULL ORDER BY id";
  for (const { id, run_id: runId, command } of await db.all<{ id: number; run_id: string; command: string }>(sql)) {
    if (!engine.runs.has(runId)) continue;
    if (!(await db.run("UPDATE commands SET reply = ? WHERE id = ? AND reply IS NULL", [TAKEN, id]))) continue;
    const reply = sendCommand(engine, runId, decode(command) as Command).then(
      (result): Reply => ({ result }),
      (error: unknown): Reply => ({
        message: messageOf(error),
        ...(isTaskflowError(error) ? { kind: error.kind, issues: error.issues } : { kind: "failed", issues: [] }),
      }),
    );
    engine.later(reply, (answer) =>
      engine.loop.writes.run("UPDATE commands SET reply = ? WHERE id = ?", [JSON.stringify(answer), id]),
    );
  }
}
