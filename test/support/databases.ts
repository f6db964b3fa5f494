import { afterAll, beforeAll, describe } from "vitest";
import { describeWith, startPostgres } from "./servers.js";

/** Gives the environment that puts a project's store in a new, empty database. */
export type NewStore = () => Promise<Record<string, string>>;

/** Runs one suite on SQLite and again on a real PostgreSQL. */
export function describeOnBothDatabases(name: string, suite: (newStore: NewStore) => void) {
  describe(`${name}, on SQLite`, () => suite(async () => ({})));
  describeWith("postgres", `${name}, on PostgreSQL`, () => {
    let server: Awaited<ReturnType<typeof startPostgres>>;
    beforeAll(async () => void (server = await startPostgres()));
    afterAll(() => server.close());
    // A short lease, so that a killed scheduler is missed soon; yet long enough for a loaded machine.
    suite(async () => ({ TASKFLOW_DATABASE_URL: await server.createDatabase(), TASKFLOW_LEASE: "5000" }));
  });
}
