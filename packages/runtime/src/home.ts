import { chmodSync, mkdirSync, statSync } from "node:fs";
import { messageOf, TaskflowError } from "@taskflow/sdk/errors";

const OTHERS = 0o007;
const STICKY = 0o1000;

/**
 * Makes a project's home folder, for its owner alone. One that is open to all users is closed, unless it is another
 * user's or a common folder such as /tmp. One that is open only to a group was meant to be, and stays so.
 */
export function createHome(home: string): void {
  try {
    mkdirSync(home, { recursive: true, mode: 0o700 });
    const { mode, uid } = statSync(home);
    if (mode & OTHERS && !(mode & STICKY) && uid === process.getuid?.()) chmodSync(home, 0o700);
  } catch (error) {
    throw new TaskflowError(
      "failed",
      `Cannot create ${home}: ${messageOf(error)}. Set TASKFLOW_HOME to a writable folder.`,
    );
  }
}
