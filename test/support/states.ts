/** A run's instances as `name: "state attempts"`. */
export function statesOf(run: { tasks: { id: string; mapIndex: number[]; state: string; attempts: number }[] }) {
  return Object.fromEntries(
    run.tasks.map((task) => [[task.id, ...task.mapIndex].join("/"), `${task.state} ${task.attempts}`]),
  );
}
