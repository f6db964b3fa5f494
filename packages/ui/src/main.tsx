import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { queryClient } from "./api/queries.js";
import { CALLBACK_PATH, finishSignIn, signedOutAt, takeTokenFromLink, token } from "./api/session.js";
import { closeDialog, dropStrayClick } from "./components/dialog.js";
import { theme } from "./lib/preferences.js";
import { appPath, enterPrefix } from "./lib/prefix.js";
import { App } from "./shell/app.js";
import { keepFocus } from "./shell/focus.js";
import { handleShortcut } from "./shell/shortcuts.js";
import "./styles/index.css";

function applyTheme(): void {
  document.documentElement.dataset.theme = theme.get();
}

let lastToken = token.get();

/** A new token sees nothing that the last one read, except in a dialog that has waited for the sign-in. */
function forgetAnswers(): void {
  const previous = lastToken;
  lastToken = token.get();
  if (lastToken === "") return;
  if (previous === "") return queryClient.removeQueries({ type: "inactive" });
  closeDialog();
  queryClient.clear();
}

enterPrefix();
applyTheme();
theme.subscribe(applyTheme);
token.subscribe(forgetAnswers);
signedOutAt.subscribe(closeDialog);
void takeTokenFromLink();
addEventListener("hashchange", () => void takeTokenFromLink());
addEventListener("click", dropStrayClick, { capture: true });
addEventListener("keydown", handleShortcut);
keepFocus();

const signedIn = appPath() === CALLBACK_PATH ? finishSignIn() : Promise.resolve();
void signedIn.then(() => {
  createRoot(document.getElementById("root")!).render(
    <QueryClientProvider client={queryClient}>
      <App />
    </QueryClientProvider>,
  );
});
