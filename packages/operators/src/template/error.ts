import { TaskflowError } from "@taskflow/sdk/errors";

const PREFIX = "Template error: ";
const unplaced = new WeakSet<object>();

/** Throws for a mistake in a template. */
export function refuse(message: string): never {
  const error = new TaskflowError("invalid", PREFIX + message);
  unplaced.add(error);
  throw error;
}

interface NamedText {
  name: string;
  text: string;
}

export function placedError(message: string, { name, text }: NamedText, offset: number): TaskflowError {
  return new TaskflowError("invalid", `${PREFIX}${name}, line ${text.slice(0, offset).split("\n").length}: ${message}`);
}

/** Says where a mistake lies, unless an inner statement has done so. Other errors pass as they are. */
export function withPlace(error: unknown, source: NamedText, offset: number): unknown {
  const isUnplaced = error instanceof Error && unplaced.has(error);
  return isUnplaced ? placedError(error.message.slice(PREFIX.length), source, offset) : error;
}
