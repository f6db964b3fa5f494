/** What a delivery needs to be tried again across restarts. `OutboxRow` explains the columns. */
export function deliveryColumns(): string {
  return `
    ALTER TABLE outbox ADD COLUMN give_up_at DOUBLE PRECISION;
    ALTER TABLE outbox ADD COLUMN not_before DOUBLE PRECISION;
    CREATE INDEX outbox_undelivered ON outbox (state, run_id) WHERE state <> 'delivered';`;
}
