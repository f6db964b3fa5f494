/** Each attempt's build and queue, and which instances are stale. */
export function repairColumns(): string {
  return `
    ALTER TABLE attempts ADD COLUMN build TEXT;
    ALTER TABLE attempts ADD COLUMN queue TEXT;
    ALTER TABLE instances ADD COLUMN build TEXT;
    ALTER TABLE instances ADD COLUMN queue TEXT;
    ALTER TABLE instances ADD COLUMN stale INTEGER;
    CREATE INDEX instances_stale ON instances (run_id) WHERE stale = 1;`;
}

export function keepsBuildColumn(): string {
  return "ALTER TABLE runs ADD COLUMN keeps_build INTEGER;";
}
