import { Pencil, Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { useAllowed } from "../api/queries.js";
import { IconButton } from "../components/controls.js";
import { FormDialog, openDialog } from "../components/dialog.js";

interface Props {
  name: string;
  /** The dialog that edits it. */
  editor: ReactNode;
  /** Absent for what cannot be deleted. */
  remove: (() => Promise<unknown>) | undefined;
  /** What follows from deleting it. */
  warning: string;
}

/** The buttons that edit and delete one thing in a table. */
export function RowActions({ name, editor, remove, warning }: Props): ReactNode {
  if (!useAllowed("admin")) return null;
  const confirmation = remove && (
    <FormDialog title={`Delete ${name}?`} verb="Delete" danger submit={() => remove().then(() => `Deleted ${name}`)}>
      <p>{warning}</p>
    </FormDialog>
  );
  return (
    <>
      <IconButton icon={Pencil} label={`Edit ${name}`} onClick={() => openDialog(editor)} />
      <IconButton icon={Trash2} label={`Delete ${name}`} disabled={!remove} onClick={() => openDialog(confirmation)} />
    </>
  );
}

/** Says that the server's environment hides a stored value, if it does. */
export function OverriddenTag({ overridden }: { overridden: boolean }): ReactNode {
  return (
    overridden && (
      <span className="tag" data-tone="warning" title="The server's environment sets this too, and wins">
        Overridden
      </span>
    )
  );
}
