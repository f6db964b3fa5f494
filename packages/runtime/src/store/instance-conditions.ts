/** Picks one instance's rows. It takes the run's id, the task's id and the map key. */
export const INSTANCE: string = "run_id = ? AND task_id = ? AND map_key = ?";

/** Gives the instance's row only while an attempt is its running one. It takes what `INSTANCE` does, and that number. */
export const RUNNING: string = `FROM instances WHERE ${INSTANCE} AND attempt = ? AND state = 'running'`;
