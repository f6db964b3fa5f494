import { DatabaseBlobStore } from "./blobs.js";
import { DatabaseLogStore } from "./logs.js";
import type { Store } from "../store.js";
import type { Database } from "./database.js";
import { patiently } from "./patience.js";

/** Logs and blobs in the database. Appending to a log waits for a database that is away. */
export function databaseContent(db: Database): Pick<Store, "logs" | "blobs"> {
  return { logs: new DatabaseLogStore(db, patiently), blobs: new DatabaseBlobStore(db) };
}
