/** Sends each fault of user code to the scope that it came from, so that no other work fails for it. */
import { errorText } from "../../../worker/errors.js";
import { runningScope, sole } from "../../../worker/scope.js";

export interface FaultHandlers {
  /** Hears that a scope that has ended is still active. */
  onLeftover(): void;
  /** Hears why the process is about to exit. */
  onExit(reason: unknown): void;
}

export function catchFaults({ onLeftover, onExit }: FaultHandlers): void {
  const exit = process.exit.bind(process);
  const reported = new WeakSet<object>();

  function report(thrown: unknown, kind: string): void {
    if (reported.has(thrown as object)) return;
    const scope = runningScope();
    if (!scope) {
      onExit(thrown);
      exit(1);
    } else if (scope.ended) {
      scope.write(`After the end of this work, ${kind}: ${errorText(scope.describe(thrown))}`);
      onLeftover();
    } else {
      scope.abandon(thrown, kind);
    }
  }

  process.on("uncaughtException", (thrown) => report(thrown, "an uncaught exception"));
  process.on("unhandledRejection", (thrown) => report(thrown, "an unhandled rejection"));
  if (Number.parseInt(process.versions.node) < 24) keepScopeOfMicrotasks();
  process.exit = function exitScope(code): never {
    const status = code ?? process.exitCode ?? 0;
    const error = new Error(`process.exit(${status}) was called. Return to succeed, or throw to fail.`);
    error.name = "ProcessExit";
    const scope = runningScope();
    if (!scope || scope === sole.scope) {
      onExit(error);
      return exit(code);
    }
    if (scope.ended) report(error, "an exit");
    else scope.abandon(error);
    reported.add(error);
    throw error;
  };
}

/** Before version 24, Node reports a throw in `queueMicrotask` outside its scope. One in `nextTick` keeps the scope. */
function keepScopeOfMicrotasks(): void {
  const queue = queueMicrotask;
  globalThis.queueMicrotask = function queueMicrotask(callback: () => void): void {
    if (typeof callback !== "function") return queue(callback);
    queue(() => {
      try {
        callback();
      } catch (thrown) {
        process.nextTick(() => {
          throw thrown;
        });
      }
    });
  };
}
