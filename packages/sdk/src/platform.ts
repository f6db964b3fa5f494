import { TaskflowError } from "./errors.js";

/** Throws on Windows, which has neither the process groups nor the signals that keep tasks in hand. */
export function refuseWindows(): void {
  if (process.platform !== "win32") return;
  throw new TaskflowError(
    "failed",
    "Taskflow runs on Linux and macOS. On Windows it needs WSL: run `wsl --install`, then install Node.js and this project inside it.",
  );
}
