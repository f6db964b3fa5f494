import { DatabaseBlobStore } from "./blobs.js";
import { DatabaseLogStore } from "./logs.js";
import type { Store } from "../store.js";
import type { Database, Queries } from "./database.js";
import { patient } from "./patience.js";

/** Logs and blobs in the database. A repeated blob gets a new key, and a log repeats one statement at most. */
export function databaseContent(db: Database): Pick<Store, "logs" | "blobs"> {
  return { logs: new DatabaseLogStore(patient<Queries>(db)), blobs: patient(new DatabaseBlobStore(db)) };
}
