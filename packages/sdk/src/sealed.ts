import { MASK } from "./secret-rules.js";

/**
 * The encrypted value of a secret param. It crosses in the XCom encoding like any other value, so the scheduler can
 * pass it on without the key. A worker opens it before a task sees it.
 */
export class Sealed {
  /** Whether this process has ever met one. Until it has, no value needs to be searched for them. */
  static met = false;

  constructor(
    readonly keyId: string,
    /** The encrypted XCom encoding of the value. */
    readonly base64: string,
  ) {
    Sealed.met = true;
  }

  /** Whether the value with this XCom encoding holds one. Within a string, the quotes would be escaped. */
  static isIn(encoded: string): boolean {
    return encoded.includes('["Sealed",');
  }

  toString(): string {
    return MASK;
  }
}
