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
}

/** A label, a hint and an error around a control, which `children` makes from the props that tie them together. */
export function Field({
  label,
  hint,
  error,
  children,
}: Labels & { children: (props: ControlProps) => ReactNode }): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children({ id, className: "input", "aria-invalid": error !== undefined, "aria-describedby": `${id}-note` })}
      {(error ?? hint) && (
        <p id={`${id}-note`} className={error ? "field-error" : "muted small"} role={error && "alert"}>
          {error ?? hint}
        </p>
      )}
    </div>
  );
}

/** A labelled `input`. */
export function InputField({ label, hint, error, ...input }: Labels & ComponentProps<"input">): ReactNode {
  return (
    <Field label={label} hint={hint} error={error}>
      {(props) => <input autoComplete="off" spellCheck={false} {...props} {...input} />}
    </Field>
  );
}

/** A labelled checkbox, or with `type="radio"` a radio button. */
export function CheckField({ label, hint, ...input }: Omit<Labels, "error"> & ComponentProps<"input">): ReactNode {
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
