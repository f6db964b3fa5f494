import { TaskflowApiError } from "@taskflow/server/client/transport";

/** The API sets whether or not a name is taken, so a form that adds something refuses a taken name itself. */
export function refuseTaken(field: string, name: string, taken: string[]): void {
  if (!taken.includes(name)) return;
  throw new TaskflowApiError(409, `${name} exists already.`, [
    { field, message: "Choose another, or edit the one that exists." },
  ]);
}
