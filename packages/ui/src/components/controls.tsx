import { Check, Copy, Search, type LucideIcon } from "lucide-react";
import { useEffect, useEffectEvent, useState, type ComponentProps, type ReactNode } from "react";
import { toast } from "./toast.js";

interface ButtonProps extends ComponentProps<"button"> {
  icon?: LucideIcon;
}

/** A button with a text. `className` picks the look: `primary`, `danger` or `compact`. A `disabled` one keeps the focus. */
export function Button({ icon: Icon, className = "", disabled, onClick, children, ...props }: ButtonProps): ReactNode {
  return (
    <button
      type="button"
      className={`button ${className}`}
      aria-disabled={disabled}
      onClick={disabled ? (event) => event.preventDefault() : onClick}
      {...props}
    >
      {Icon && <Icon />}
      {children}
    </button>
  );
}

/** A button that shows only an icon; `label` is its tooltip and its accessible name. */
export function IconButton({ label, className = "", ...props }: ButtonProps & { label: string }): ReactNode {
  return <Button className={`icon ${className}`} title={label} aria-label={label} {...props} />;
}

/** Copies `text` to the clipboard. Browsers allow that only on HTTPS and localhost, so elsewhere it is absent. */
export function CopyButton({ text, label }: { text: string; label: string }): ReactNode {
  const [copied, setCopied] = useState(false);
  if (!isSecureContext) return null;
  const copy = (): void => {
    navigator.clipboard.writeText(text).then(
      () => setCopied(true),
      (error: Error) => toast(error.message, "bad"),
    );
  };
  return <IconButton icon={copied ? Check : Copy} label={label} onClick={copy} onBlur={() => setCopied(false)} />;
}

interface ChoiceProps<Value> {
  label: string;
  value: Value;
  options: readonly (readonly [value: Value, text: string, icon?: LucideIcon])[];
  onChange: (value: Value) => void;
}

/** One choice among a few, all in view. An option with an icon shows only that. */
export function Segments<Value extends string>({ label, value, options, onChange }: ChoiceProps<Value>): ReactNode {
  return (
    <div className="segments" role="group" aria-label={label}>
      {options.map(([option, text, Icon]) => (
        <button
          key={option}
          type="button"
          aria-pressed={option === value}
          title={Icon && text}
          onClick={() => onChange(option)}
        >
          {Icon ? <Icon /> : text}
        </button>
      ))}
    </div>
  );
}

/** One choice among many. */
export function Select({ label, value, options, onChange }: ChoiceProps<string>): ReactNode {
  return (
    <select className="input" aria-label={label} value={value} onChange={(event) => onChange(event.target.value)}>
      {options.map(([option, text]) => (
        <option key={option} value={option}>
          {text}
        </option>
      ))}
    </select>
  );
}

interface SearchProps {
  label: string;
  value: string;
  onChange: (value: string) => void;
  onKeyDown?: ComponentProps<"input">["onKeyDown"];
}

const TYPING_PAUSE_MS = 150;

/** A search field that reports its text when typing pauses. The `/` key focuses it. */
export function SearchBox({ label, value, onChange, onKeyDown }: SearchProps): ReactNode {
  const [draft, setDraft] = useState<string>();
  const report = (text: string): void => {
    onChange(text);
    setDraft(undefined);
  };
  const reportAtPause = useEffectEvent(report);
  useEffect(() => {
    if (draft === undefined) return undefined;
    const timer = setTimeout(() => reportAtPause(draft), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [draft]);
  return (
    <div className="search">
      <Search />
      <input
        className="input"
        type="search"
        aria-label={label}
        placeholder={label}
        spellCheck={false}
        value={draft ?? value}
        onChange={(event) => setDraft(event.target.value)}
        onKeyDown={onKeyDown}
        // A click on a result may come before the pause, and the filter must be in the address by then.
        onBlur={() => draft !== undefined && report(draft)}
      />
    </div>
  );
}
