/** What people write about a run, a task of it or an instance. */
import { invalidField, TaskflowError } from "@taskflow/sdk/errors";
import type { MapIndex } from "@taskflow/sdk/states";
import { mapKey, parseMapKey } from "../graph/map-key.js";
import type { Store } from "../store.js";
import { checkExpected, type Expected } from "../store/expected.js";
import { getInstance } from "./instances.js";
import { findRun, openRun } from "./runs.js";
import type { Note } from "./shapes/runs.js";
import { isoTime } from "./sql.js";

const LONGEST_NOTE = 10_000;

interface NoteRow {
  task_id: string;
  map_key: string;
  text: string;
  author: string;
  updated_at: number;
}

/** A run's notes: its own first, then by task and map index. */
export async function listNotes({ db }: Store, runId: string): Promise<Note[]> {
  await findRun(db, runId);
  const rows = await db.all<NoteRow>("SELECT * FROM notes WHERE run_id = ? ORDER BY task_id, map_key", [runId]);
  return rows.map((row) => ({
    taskId: row.task_id || null,
    mapIndex: parseMapKey(row.map_key),
    text: row.text,
    author: row.author,
    updatedAt: isoTime(row.updated_at),
  }));
}

/** A note for the run or, with `taskId`, for that task or one of its instances. */
export interface NoteChange {
  runId: string;
  taskId?: string | undefined;
  mapIndex?: MapIndex | undefined;
  /** Blank text removes the note. */
  text: string;
  author: string;
  /** A missing note has the text "". */
  expected?: Expected<{ text: string }>;
}

/** Writes, replaces or removes a note. */
export async function setNote(store: Store, change: NoteChange): Promise<void> {
  const { runId, taskId, mapIndex = [], text, author, expected } = change;
  if (text.length > LONGEST_NOTE || text.includes("\0"))
    throw invalidField("text", "A note has up to 10,000 characters, and no NUL. Link to a longer text.");
  const { plan } = await openRun(store, runId);
  if (taskId !== undefined) plan.task(taskId);
  if (mapIndex.length > 0) {
    if (taskId === undefined) throw new TaskflowError("invalid", "A map index needs a task. Name one.");
    await getInstance(store, runId, taskId, mapIndex);
  }
  const key = [runId, taskId ?? "", mapKey(mapIndex)];
  const where = "FROM notes WHERE run_id = ? AND task_id = ? AND map_key = ?";
  await store.db.transaction(async (tx) => {
    checkExpected("The note", (await tx.get<NoteRow>(`SELECT text ${where}`, key)) ?? { text: "" }, expected);
    await tx.run(`DELETE ${where}`, key);
    if (text.trim() === "") return;
    const sql = "INSERT INTO notes (run_id, task_id, map_key, text, author, updated_at) VALUES (?, ?, ?, ?, ?, ?)";
    await tx.run(sql, [...key, text, author, Date.now()]);
  });
}
