import { STDERR_KEPT, Result } from "../output.js";
import { logOutput } from "../program.js";
import { client, clientFailure, type ContainerId } from "./engine.js";

/** Copies a container's output to the task's log. It can be read again from its start, and no part is logged twice. */
export class ContainerLog {
  private readonly write = logOutput();
  /** How many characters of stdout and of stderr are in the log. */
  private readonly logged = [0, 0];

  constructor(private readonly id: ContainerId) {}

  /** Logs the output as it comes. It may miss the end, and never rejects: `readAll` makes up for both. */
  async follow(signal: AbortSignal): Promise<void> {
    const options = { signal, onStdout: this.copier(0), onStderr: this.copier(1) };
    await client(this.id, ["logs", "--follow", this.id.name], options).catch(() => {});
  }

  /** For a container that has exited: logs what is missing, and gives the ends of its streams. */
  async readAll(signal: AbortSignal): Promise<{ stdout: Result; stderr: string }> {
    const ends = { stdout: new Result(false), stderr: "" };
    const onStdout = this.copier(0, (text) => ends.stdout.add(text));
    const onStderr = this.copier(1, (text) => (ends.stderr = ends.stderr.slice(-STDERR_KEPT) + text));
    const finished = await client(this.id, ["logs", this.id.name], { signal, onStdout, onStderr });
    if (finished.status !== 0) throw clientFailure(this.id, "read the log of", finished);
    return ends;
  }

  private copier(stream: 0 | 1, keep?: (text: string) => void): (text: string) => void {
    let read = 0;
    return (text) => {
      keep?.(text);
      const unlogged = text.slice(Math.max(0, this.logged[stream]! - read));
      read += text.length;
      if (unlogged === "") return;
      this.logged[stream] = read;
      this.write(unlogged);
    };
  }
}
