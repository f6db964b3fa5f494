/**
 * Real pipes for a script's output. Node gives a child sockets, which Linux cannot open by name, so `>/dev/stderr`
 * would fail. Node cannot make a pipe either, but it can open a FIFO.
 */
import { execFileSync } from "node:child_process";
import { closeSync, constants, mkdtempSync, openSync, rmSync } from "node:fs";
import { Socket } from "node:net";
import { tmpdir } from "node:os";
import path from "node:path";

/** How many pipes one `mkfifo` makes, as starting it takes as long as a short script does. */
const BATCH = 8;

/** The descriptors of a pipe's ends. */
export interface Pipe {
  read: number;
  write: number;
}

const unused: Pipe[] = [];

/** A new pipe. There is none where sockets will do, or have to because the temporary folder is read-only. */
export function takePipe(): Pipe | undefined {
  if (process.platform !== "linux") return undefined;
  try {
    if (unused.length === 0) makePipes();
  } catch {
    // Most scripts never open their output by name.
  }
  return unused.pop();
}

/** Reads a pipe whose other end a child has been given. The stream ends when the child's copies are closed. */
export function readPipe({ read, write }: Pipe): Socket {
  closeSync(write);
  return new Socket({ fd: read, writable: false });
}

function makePipes(): void {
  const folder = mkdtempSync(path.join(tmpdir(), "taskflow-pipes-"));
  try {
    const files = Array.from({ length: BATCH }, (_, index) => path.resolve(folder, String(index)));
    execFileSync("mkfifo", files, { stdio: "ignore" });
    for (const file of files) {
      const read = openSync(file, constants.O_RDONLY | constants.O_NONBLOCK);
      unused.push({ read, write: openSync(file, constants.O_WRONLY) });
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
}
