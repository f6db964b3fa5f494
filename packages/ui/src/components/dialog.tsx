import { X } from "lucide-react";
import { Fragment, useId, useLayoutEffect, useRef, useState, type ReactNode } from "react";
import { TaskflowApiError } from "@taskflow/server/client/transport";
import { useChange } from "../api/queries.js";
import { token } from "../api/session.js";
import { appPath, navigate, PREFIX } from "../lib/prefix.js";
import { createStore, useStore } from "../lib/store.js";
import { Button, IconButton } from "./controls.js";
import { isSignedOut, Notice } from "./feedback.js";
import { toast } from "./toast.js";

const current = createStore<ReactNode>(null);

let opened = 0;

/** Shows a `Dialog` or a `FormDialog`. It outlives its opener, which a live update or a scroll may remove. */
export function openDialog(dialog: ReactNode): void {
  current.set(<Fragment key={++opened}>{dialog}</Fragment>);
}

/** Closes the open dialog. */
export function closeDialog(): void {
  current.set(null);
}

let dialogAtFirstClick: ReactNode;

/** Drops the second half of a double click whose first half opened or closed a dialog: it was meant for what is gone. */
export function dropStrayClick(event: MouseEvent): void {
  if (event.detail <= 1) dialogAtFirstClick = current.get();
  else if (dialogAtFirstClick !== current.get()) {
    event.preventDefault();
    event.stopPropagation();
  }
}

/** Where `openDialog` shows its dialog. */
export function DialogHost(): ReactNode {
  return useStore(current);
}

/** A modal dialog. The browser traps the focus, closes it on Escape and gives the focus back. After typing, that takes two. */
export function Dialog({ title, children }: { title: string; children: ReactNode }): ReactNode {
  const ref = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const typed = useRef(false);
  const [warned, setWarned] = useState(false);
  const signedIn = useStore(token) !== "";
  useLayoutEffect(() => {
    const dialog = ref.current!;
    dialog.showModal();
    dialog.querySelector<HTMLElement>(".input:read-write, select")?.focus();
    return () => dialog.close();
  }, []);
  return (
    <dialog
      ref={ref}
      className="dialog"
      aria-labelledby={titleId}
      onChange={({ target }) => {
        typed.current ||= (target as Element).matches(".input:not(select)");
        setWarned(false);
      }}
      onCancel={(event) => {
        // A file picker that is dismissed sends this event too.
        if (event.target !== event.currentTarget || !typed.current || warned) return;
        event.preventDefault();
        setWarned(true);
      }}
      onClose={(event) => event.currentTarget.isConnected && closeDialog()}
    >
      <header>
        <h2 id={titleId} className="clip" title={title}>
          {title}
        </h2>
        <IconButton icon={X} label="Close" onClick={closeDialog} />
      </header>
      {warned && <Notice tone="bad">Press Escape again to discard what you entered.</Notice>}
      {!signedIn && (
        <Notice tone="warning">
          Your sign-in has ended. What you entered is kept:{" "}
          <a className="link" href={`${PREFIX}/`} target="_blank">
            sign in again in a new tab
          </a>
          , then go on here.
        </Notice>
      )}
      {children}
    </dialog>
  );
}

/** The messages of a refused request, by the dotted name of the field that each is about. */
export type FieldErrors = ReadonlyMap<string, string>;

/** What to say once a change is made, and where to go if its dialog is still open. */
export interface Outcome {
  message: string;
  href: string;
}

interface FormDialogProps {
  title: string;
  /** The text of the button that submits. */
  verb: string;
  danger?: boolean;
  disabled?: boolean;
  /** Does the work. `edited` tells whether a named field differs from what the dialog opened with. */
  submit: (form: FormData, edited: (name: string) => boolean) => Promise<string | Outcome>;
  children: ReactNode | ((errors: FieldErrors) => ReactNode);
}

/** A dialog that makes one change. If that is refused, it stays open with what was entered and says why. */
export function FormDialog({ title, verb, danger, disabled, submit, children }: FormDialogProps): ReactNode {
  const element = useRef<HTMLFormElement>(null);
  const initial = useRef<FormData>(undefined);
  useLayoutEffect(() => void (initial.current = new FormData(element.current!)), []);
  const signedIn = useStore(token) !== "";
  const { run, reset, error, isPending } = useChange(async () => {
    const form = new FormData(element.current!);
    try {
      const outcome = await submit(form, (name) => form.get(name) !== initial.current!.get(name));
      toast(typeof outcome === "string" ? outcome : outcome.message);
      // A slow answer may come when this dialog has been closed, and the user is busy with something else.
      if (!element.current) return;
      closeDialog();
      if (typeof outcome !== "string" && outcome.href !== appPath() + location.search) navigate(outcome.href);
    } catch (error) {
      if (!element.current) toast(`${title}: ${(error as Error).message}`, "bad");
      throw error;
    }
  });
  const errors = new Map(
    error instanceof TaskflowApiError ? error.issues.map(({ field, message }) => [field, message]) : [],
  );
  return (
    <Dialog title={title}>
      <form
        ref={element}
        // The browser refuses this try by itself, and the last one's errors may have been put right.
        onInvalid={reset}
        onSubmit={(event) => {
          event.preventDefault();
          run();
        }}
      >
        <div className="dialog-body stack">{typeof children === "function" ? children(errors) : children}</div>
        {error && !isSignedOut(error) && <Notice tone="bad">{error.message}</Notice>}
        <footer>
          <Button onClick={closeDialog}>Back</Button>
          <Button type="submit" className={danger ? "danger" : "primary"} disabled={disabled || isPending || !signedIn}>
            {verb}
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}

/** The text of a form's field. */
export function textOf(form: FormData, name: string): string {
  return (form.get(name) as string | null) ?? "";
}
