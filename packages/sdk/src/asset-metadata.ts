import { encode } from "./codec.js";
import { TaskflowError } from "./errors.js";

const LONGEST_METADATA = 16_000;

/** The stored form of the metadata of an asset's update. */
export function encodeMetadata(asset: string, metadata: unknown): string {
  const encoded = encode(metadata);
  if (encoded.length <= LONGEST_METADATA) return encoded;
  const problem = `The metadata of "${asset}" takes over ${LONGEST_METADATA.toLocaleString("en-US")} characters.`;
  throw new TaskflowError("invalid", `${problem} Attach a path or an id in place of the data.`);
}
