/** The interpreters of this process. One that has made a call stays warm for the next that needs the same. */
import { Interpreter, type Launch } from "./interpreter.js";

/** More calls at once wait their turn. */
const MOST_BUSY = 16;
const MOST_IDLE = 4;

/** What a call needs of its interpreter. */
export interface Need extends Launch {
  /** Calls with the same key may share an interpreter. Without one, the call gets its own. */
  key: string | undefined;
}

/** The least recently used comes first. */
let idle: { key: string; interpreter: Interpreter }[] = [];
let busy = 0;
const waiting = new Set<() => void>();

/** Gives `work` an interpreter to itself. */
export async function withInterpreter<T>(
  need: Need,
  signal: AbortSignal,
  work: (interpreter: Interpreter) => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  if (busy < MOST_BUSY) busy++;
  else await turn(signal);
  let interpreter: Interpreter | undefined;
  try {
    const found = idle.findLastIndex((each) => each.key === need.key && each.interpreter.isAlive);
    interpreter = found < 0 ? new Interpreter(need) : idle.splice(found, 1)[0]!.interpreter;
    interpreter.setBusy(true);
    return await work(interpreter);
  } finally {
    if (interpreter) putAway(interpreter, need.key);
    passTurnOn();
  }
}

function putAway(interpreter: Interpreter, key: string | undefined): void {
  interpreter.setBusy(false);
  if (key === undefined) return interpreter.close();
  idle = [...idle, { key, interpreter }].filter((each) => each.interpreter.isAlive);
  if (idle.length > MOST_IDLE && waiting.size === 0) {
    for (const each of idle.splice(0, idle.length - MOST_IDLE)) each.interpreter.close();
  } else if (idle.length > MOST_BUSY) idle.shift()!.interpreter.close();
}

/** Resolves once a call that has ended hands over its place. */
function turn(signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => {
      waiting.delete(onTurn);
      reject(signal.reason as Error);
    };
    const onTurn = (): void => {
      signal.removeEventListener("abort", onAbort);
      resolve();
    };
    signal.addEventListener("abort", onAbort, { once: true });
    waiting.add(onTurn);
  });
}

function passTurnOn(): void {
  const [next] = waiting;
  if (next) {
    waiting.delete(next);
    next();
  } else busy--;
}
