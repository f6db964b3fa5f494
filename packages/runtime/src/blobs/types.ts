import type { StoredValue } from "../graph/types.js";

/** Keeps the XCom encodings that are too large for a row. */
export interface BlobStore {
  /** Set if the blobs are files on this machine, which task processes then read and write by themselves. */
  readonly folder?: string;
  /** Resolves, with a `blobHandle`, once the encoding would survive a power cut. */
  write(runId: string, encoded: string): Promise<StoredValue>;
  /** Rejects with a `TaskflowError` if the blob is gone. */
  read(handle: StoredValue): Promise<string>;
  /** The first `bytes` of the encoding, for a preview. It is empty if the blob is gone. */
  head(handle: StoredValue, bytes: number): Promise<string>;
  remove(handle: StoredValue): Promise<void>;
  removeRun(runId: string): Promise<void>;
}
