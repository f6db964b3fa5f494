import { mkdir, writeFile } from "node:fs/promises";
import path from "node:path";
import { Notifier, type CallbackEvent } from "taskflow-ts";

/** Files a report for each event. The event's id names the file, so a repeated delivery adds no second one. */
export class IncidentNotifier extends Notifier {
  constructor(private readonly folder: string) {
    super();
  }

  async notify({ eventId, dagId, taskId, attempt, error, logTail, logUrl }: CallbackEvent) {
    const report = [`${dagId}.${taskId} failed on attempt ${attempt}: ${error?.message}`, logTail, logUrl];
    await mkdir(this.folder, { recursive: true });
    await writeFile(path.join(this.folder, `${eventId}.txt`), report.join("\n\n"));
  }
}
