import { useId, type ComponentProps, type ReactNode } from "react";

interface ControlProps {
  id: string;
  className: string;
  "aria-invalid": boolean;
  "aria-describedby": string;
}

interface Labels {
  label: string;
  hint?: ReactNode;
  error?: string | undefined;
  /** Beside the label. */
  action?: ReactNode;
}

/** A label, a hint and an error around a control, which `children` makes from the props that tie them together. */
export function Field({
  label,
  hint,
  error,
  action,
  children,
}: Labels & { children: (props: ControlProps) => ReactNode }): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <div className="row field-head">
        <label htmlFor={id}>{label}</label>
        {action}
      </div>
      {children({ id, className: "input", "aria-invalid": error !== undefined, "aria-describedby": `${id}-note` })}
      <div id={`${id}-note`}>
        {error && (
          <p className="field-error" role="alert">
            {error}
          </p>
        )}
        {hint && <p className="muted small">{hint}</p>}
      </div>
    </div>
  );
}

/** A labelled `input`. */
export function InputField({ label, hint, error, action, ...input }: Labels & ComponentProps<"input">): ReactNode {
  return (
    <Field label={label} hint={hint} error={error} action={action}>
      {(props) => <input autoComplete="off" spellCheck={false} {...props} {...input} />}
    </Field>
  );
}

/** A labelled checkbox, or with `type="radio"` a radio button. */
export function CheckField({
  label,
  hint,
  ...input
}: Pick<Labels, "label" | "hint"> & ComponentProps<"input">): ReactNode {
  return (
    <label className="check">
      <input type="checkbox" {...input} />
      <span className="lines">
        {label}
        {hint && <span className="muted small">{hint}</span>}
      </span>
    </label>
  );
}
