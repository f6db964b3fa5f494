/** A worker's part in `--inspect-brk`. */
import type { Runtime } from "node:inspector";
import { send } from "./pipes.js";

const METHOD = "taskflowMethod";

/** Gives a function that, the first time, waits for a debugger and has it stop at the start of `method`. */
export function breakAtFirstMethod(port: number): (method: unknown) => void {
  let isOpen = false;
  return (method) => {
    if (isOpen) return;
    const inspector = process.getBuiltinModule("node:inspector");
    inspector.open(port, "127.0.0.1");
    const url = inspector.url();
    if (!url) throw new Error(`The debugger cannot listen on port ${port}. Choose another with --inspect-port.`);
    isOpen = true;
    send({ type: "debuggable", url });
    inspector.waitForDebugger();

    // A session in the same thread is answered at once.
    const session = new inspector.Session();
    session.connect();
    session.post("Debugger.enable");
    // From the stop on, only the person's debugger holds the process, so closing that lets the task go on.
    session.once("Debugger.paused", () => session.post("Debugger.disable"));
    Reflect.set(globalThis, METHOD, method);
    session.post("Runtime.evaluate", { expression: METHOD }, (_error, { result }: Runtime.EvaluateReturnType) =>
      session.post("Debugger.setBreakpointOnFunctionCall", { objectId: result.objectId }),
    );
    Reflect.deleteProperty(globalThis, METHOD);
  };
}
