import type { Note } from "@taskflow/server/api/types";
import { StickyNote } from "lucide-react";
import type { ReactNode } from "react";
import { useApi } from "../api/queries.js";
import { call } from "../api/session.js";
import { Button } from "../components/controls.js";
import { FormDialog, openDialog, textOf } from "../components/dialog.js";
import { Notice } from "../components/feedback.js";
import { Field } from "../components/field.js";
import { InstanceLink } from "../components/links.js";
import { RelativeTime } from "../components/time.js";
import { instanceName, type Place } from "../lib/urls.js";
import { Markdown } from "../markdown/markdown.js";

const MOST_LINKED = 10;

const isAbout = ({ taskId, mapIndex = [] }: Place, note: Note): boolean =>
  note.taskId === taskId && note.mapIndex.join() === mapIndex.join();

function NoteDialog({ place: { runId, taskId, mapIndex }, text }: { place: Place; text: string }): ReactNode {
  const submit = async (form: FormData): Promise<string> => {
    const written = textOf(form, "text");
    await call("setNote", { runId, taskId: taskId ?? undefined, mapIndex, text: written, expected: { text } });
    return written.trim() ? "Saved the note" : "Removed the note";
  };
  return (
    <FormDialog
      title={`Note on ${taskId === null ? "this run" : instanceName(taskId, mapIndex)}`}
      verb="Save"
      submit={submit}
    >
      {(errors) => (
        <Field label="Text" hint="Markdown. Leave it empty to remove the note." error={errors.get("text")}>
          {(control) => <textarea {...control} name="text" rows={6} defaultValue={text} />}
        </Field>
      )}
    </FormDialog>
  );
}

/** Opens the dialog that writes the note of a run, a task or an instance. */
export function NoteButton({ place, compact = false }: { place: Place; compact?: boolean }): ReactNode {
  const notes = useApi("listNotes", { runId: place.runId }).data?.items;
  const text = notes?.find((note) => isAbout(place, note))?.text ?? "";
  return (
    <Button
      className={compact ? "compact" : ""}
      icon={StickyNote}
      disabled={!notes}
      onClick={() => openDialog(<NoteDialog place={place} text={text} />)}
    >
      Note
    </Button>
  );
}

/** The note of a run, a task or an instance, with links to the notes of what it holds. */
export function ShownNote({ place }: { place: Place }): ReactNode {
  const notes = useApi("listNotes", { runId: place.runId }).data?.items ?? [];
  const own = notes.find((note) => isAbout(place, note));
  const inner = notes.filter(
    (note) => note !== own && (place.taskId === null || (note.taskId === place.taskId && !place.mapIndex?.length)),
  );
  if (!own && inner.length === 0) return null;
  return (
    <Notice icon={StickyNote}>
      {own && (
        <>
          <Markdown text={own.text} />
          <p className="muted small">
            {own.author}, <RelativeTime at={own.updatedAt} />
          </p>
        </>
      )}
      {inner.length > 0 && (
        <p className="row wrap">
          Notes on
          {inner.slice(0, MOST_LINKED).map((note, index) => (
            <InstanceLink key={index} place={{ ...note, runId: place.runId }} />
          ))}
          {inner.length > MOST_LINKED && `and ${inner.length - MOST_LINKED} more`}
        </p>
      )}
    </Notice>
  );
}
