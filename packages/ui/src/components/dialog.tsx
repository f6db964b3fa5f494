import { useMutation } from "@tanstack/react-query";
import { X } from "lucide-react";
import { useId, useLayoutEffect, useRef, type ReactNode } from "react";
import { TaskflowApiError } from "@taskflow/server/client/transport";
import { createStore, useStore } from "../lib/store.js";
import { Button, IconButton } from "./controls.js";
import { Notice } from "./feedback.js";
import { toast } from "./toast.js";

const current = createStore<ReactNode>(null);

/** Shows a `Dialog` or a `FormDialog`. It outlives its opener, which a live update or a scroll may remove. */
export const openDialog = current.set;

/** Closes the open dialog. */
export function closeDialog(): void {
  current.set(null);
}

/** Where `openDialog` shows its dialog. */
export function DialogHost(): ReactNode {
  return useStore(current);
}

/** A modal dialog. The browser traps the focus, closes it on Escape and gives the focus back. */
export function Dialog({ title, children }: { title: string; children: ReactNode }): ReactNode {
  const ref = useRef<HTMLDialogElement>(null);
  const titleId = useId();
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
      onClose={(event) => event.currentTarget.isConnected && closeDialog()}
    >
      <header>
        <h2 id={titleId} className="clip">
          {title}
        </h2>
        <IconButton icon={X} label="Close" onClick={closeDialog} />
      </header>
      {children}
    </dialog>
  );
}

/** The messages of a refused request, by the dotted name of the field that each is about. */
export type FieldErrors = ReadonlyMap<string, string>;

interface FormDialogProps {
  title: string;
  /** The text of the button that submits. */
  verb: string;
  danger?: boolean;
  disabled?: boolean;
  /** Does the work, and gives the message to show once the dialog has closed. */
  submit: (form: FormData) => Promise<string>;
  children: ReactNode | ((errors: FieldErrors) => ReactNode);
}

/** A dialog that makes one change. If that is refused, it stays open with what was entered and says why. */
export function FormDialog({ title, verb, danger, disabled, submit, children }: FormDialogProps): ReactNode {
  const { mutate, error, isPending } = useMutation({
    mutationFn: submit,
    onSuccess(message) {
      closeDialog();
      toast(message);
    },
  });
  const errors = new Map(
    error instanceof TaskflowApiError ? error.issues.map(({ field, message }) => [field, message]) : [],
  );
  return (
    <Dialog title={title}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          mutate(new FormData(event.currentTarget));
        }}
      >
        <div className="dialog-body stack">{typeof children === "function" ? children(errors) : children}</div>
        {error && <Notice tone="bad">{error.message}</Notice>}
        <footer>
          <Button onClick={closeDialog}>Back</Button>
          <Button type="submit" className={danger ? "danger" : "primary"} disabled={disabled || isPending}>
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
