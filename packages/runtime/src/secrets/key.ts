/** The key that encrypts Variables, connections and secret params. It is never in the database. */
import { createCipheriv, createDecipheriv, hkdfSync, randomBytes, randomUUID } from "node:crypto";
import { linkSync, readFileSync, rmSync, writeFileSync, closeSync, fsyncSync, openSync } from "node:fs";
import path from "node:path";
import { TaskflowError } from "@taskflow/sdk/errors";
import { createHome } from "../home.js";
import { codeOf } from "../blobs/disk.js";

const SHORTEST_KEY = 16;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** AES-256-GCM under one key. `label` ties a value to its row, so that rows cannot be swapped. */
export class Key {
  /** Tells keys apart without revealing them. */
  readonly id: string;
  readonly #bytes: Buffer;

  constructor(
    text: string,
    /** Where it came from, for errors. */
    readonly source: string,
  ) {
    if (text.length < SHORTEST_KEY) {
      throw new TaskflowError(
        "invalid",
        `The key in ${source} has fewer than ${SHORTEST_KEY} characters. \`openssl rand -base64 32\` makes a good one.`,
      );
    }
    const derived = Buffer.from(hkdfSync("sha256", text, "", "taskflow secrets", 40));
    this.#bytes = derived.subarray(0, 32);
    this.id = derived.subarray(32).toString("hex");
  }

  /** The text of the key for secret params. Workers are given that one, which opens no Variable or connection. */
  paramsKeyText(): string {
    return Buffer.from(hkdfSync("sha256", this.#bytes, "", "taskflow params", 32)).toString("base64url");
  }

  seal(label: string, text: string): Uint8Array {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv("aes-256-gcm", this.#bytes, nonce).setAAD(Buffer.from(label));
    return Buffer.concat([nonce, cipher.update(text, "utf8"), cipher.final(), cipher.getAuthTag()]);
  }

  /** Throws if the value or its label was changed. */
  open(label: string, sealed: Uint8Array): string {
    const decipher = createDecipheriv("aes-256-gcm", this.#bytes, sealed.subarray(0, NONCE_BYTES));
    decipher.setAAD(Buffer.from(label)).setAuthTag(sealed.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]).toString();
  }
}

/** Where a store's key is kept. */
export interface KeySource {
  /** The key, if there is one yet. */
  find(): Key | undefined;
  /** Makes the key, unless another process just did. */
  create(): Key;
  /** Where it is looked for, for errors. */
  place: string;
}

const newKeyText = (): string => randomBytes(32).toString("base64url");

/** A key that lasts as long as this process, for a store in memory. */
export function memoryKey(): KeySource {
  let key: Key | undefined;
  return { find: () => key, create: () => (key ??= new Key(newKeyText(), "memory")), place: "memory" };
}

/** `TASKFLOW_SECRET_KEY`, or else `secret.key` in `home`. */
export function storedKey(home: string): KeySource {
  const file = path.join(home, "secret.key");
  const read = (): Key => new Key(readFileSync(file, "utf8").trim(), file);
  return {
    place: file,
    find() {
      const text = process.env.TASKFLOW_SECRET_KEY?.trim();
      return text ? new Key(text, "TASKFLOW_SECRET_KEY") : unless("ENOENT", read);
    },
    create() {
      createHome(home);
      // A link appears whole and never replaces a file, so of two racing processes both read the winner's key.
      const draft = `${file}.${randomUUID()}`;
      writeFileSync(draft, `${newKeyText()}\n`, { mode: 0o600, flush: true });
      try {
        unless("EEXIST", () => linkSync(draft, file));
      } finally {
        rmSync(draft);
      }
      syncFolder(home);
      return read();
    },
  };
}

/** The key's name must be on disk before anything that it encrypts is. */
function syncFolder(folder: string): void {
  const descriptor = openSync(folder, "r");
  fsyncSync(descriptor);
  closeSync(descriptor);
}

function unless<T>(code: string, work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (codeOf(error) === code) return undefined;
    throw error;
  }
}
