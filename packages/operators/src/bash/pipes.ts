/**
 * Real pipes for a script's output. Node gives a child sockets, which Linux cannot open by name, so `>/dev/stderr`
 * would fail. Node cannot make a pipe either, but it can open a FIFO.
 */
import { execFileSync } from "node:child_process";
import { closeSync, constants, mkdtempSync, openSync, rmSync } from "node:fs";
import { Socket } from "node:net";
import { tmpdir } from "node:os";
import path from "node:path";

/** How many FIFOs one `mkfifo` makes, as starting it takes as long as a short script does. */
const BATCH = 8;

/** The descriptors of a pipe's ends, and of the FIFO that they were opened from. */
export interface Pipe {
  read: number;
  write: number;
  fifo: number;
}

/** FIFOs that have no name, no writer and no content. */
const unused: number[] = [];

const openForReading = (file: string): number => openSync(file, constants.O_RDONLY | constants.O_NONBLOCK);

/** An empty pipe. There is none where sockets will do, or have to because the temporary folder is read-only. */
export function takePipe(): Pipe | undefined {
  if (process.platform !== "linux") return undefined;
  try {
    if (unused.length === 0) makeFifos();
    const file = `/proc/self/fd/${unused.at(-1)}`;
    return { read: openForReading(file), write: openSync(file, constants.O_WRONLY), fifo: unused.pop()! };
  } catch {
    // Most scripts never open their output by name.
    return undefined;
  }
}

/** Reads a pipe whose other end a child has been given. The stream ends when the child's copies are closed. */
export function readPipe({ read, write, fifo }: Pipe): Socket {
  closeSync(write);
  const stream = new Socket({ fd: read, writable: false });
  // One that did not reach its end may still have a writer, whose output must not reach another script's reader.
  return stream.on("close", () =>
    stream.readableEnded && unused.length < BATCH ? unused.push(fifo) : closeSync(fifo),
  );
}

function makeFifos(): void {
  const folder = mkdtempSync(path.join(tmpdir(), "taskflow-pipes-"));
  try {
    const files = Array.from({ length: BATCH }, (_, index) => path.resolve(folder, String(index)));
    execFileSync("mkfifo", files, { stdio: "ignore" });
    for (const file of files) unused.push(openForReading(file));
  } finally {
    rmSync(folder, { recursive: true });
  }
}
