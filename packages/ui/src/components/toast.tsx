import { CircleAlert, CircleCheck } from "lucide-react";
import type { ReactNode } from "react";
import { createStore, useStore } from "../lib/store.js";

const SHOWN_MS = { good: 4000, bad: 10_000 };
const current = createStore<{ message: string; tone: keyof typeof SHOWN_MS } | undefined>(undefined);
let timer: ReturnType<typeof setTimeout> | undefined;

/** Says for a few seconds how an action went. */
export function toast(message: string, tone: keyof typeof SHOWN_MS = "good"): void {
  current.set({ message, tone });
  clearTimeout(timer);
  timer = setTimeout(() => current.set(undefined), SHOWN_MS[tone]);
}

/** Where `toast` shows its message. */
export function Toaster(): ReactNode {
  const shown = useStore(current);
  return (
    <div role="status">
      {shown && (
        <p className="toast" data-tone={shown.tone}>
          {shown.tone === "good" ? <CircleCheck /> : <CircleAlert />}
          {shown.message}
        </p>
      )}
    </div>
  );
}
