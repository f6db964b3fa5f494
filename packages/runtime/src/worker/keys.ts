import { TaskflowError } from "@taskflow/sdk/errors";

const LONGEST_KEY = 512;
/** PostgreSQL refuses a NUL, and stores every lone surrogate as U+FFFD, which would make two keys one. */
const UNSTORABLE = /[\0\p{Surrogate}]/u;

/** Refuses a key of an XCom or of an instance's state that a store cannot keep. `what` starts the error. */
export function checkKey(key: string, what: string): void {
  if (typeof key !== "string" || key === "" || key.length > LONGEST_KEY)
    throw new TaskflowError("invalid", `${what} must be text of 1 to ${LONGEST_KEY} characters.`);
  if (!UNSTORABLE.test(key)) return;
  const problem = `${what} must not hold a NUL or half of a surrogate pair, as ${JSON.stringify(key)} does.`;
  throw new TaskflowError("invalid", `${problem} Remove that character.`);
}
