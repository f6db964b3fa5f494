/** What the reaper of a killed scheduler or remote worker runs, with its home as the argument. */
import { salvageJournals } from "../runners/remote/salvage.js";
import { openPostgres } from "../store/postgres.js";

const db = openPostgres(process.env.TASKFLOW_DATABASE_URL!);
await salvageJournals(db, process.argv[2]!).finally(() => db.close());
