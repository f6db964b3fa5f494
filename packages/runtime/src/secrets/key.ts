/** The key that encrypts Variables, connections and secret params. It is never in the database. */
import { createCipheriv, createDecipheriv, hkdfSync, randomBytes, randomUUID } from "node:crypto";
import { linkSync, readFileSync, renameSync, rmSync, writeFileSync, closeSync, fsyncSync, openSync } from "node:fs";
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
    /** The keys that it has replaced, under which some values may still be. */
    private readonly former: readonly Key[] = [],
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

  /** This key or a former one. */
  withId(id: string): Key | undefined {
    return id === this.id ? this : this.former.find((key) => key.id === id);
  }

  /** The text of the key for secret params. Workers are given that one, which opens no Variable or connection. */
  paramsKeyText(): string {
    return Buffer.from(hkdfSync("sha256", this.#bytes, "", "taskflow params", 32)).toString("base64url");
  }

  /** A name for a secret text, from which it cannot be guessed without this key. */
  nameFor(text: string): string {
    return Buffer.from(hkdfSync("sha256", this.#bytes, text, "taskflow names", 16)).toString("hex");
  }

  /** A `nonce` that is given must be new to this key. */
  seal(label: string, text: string, nonce: Uint8Array = randomBytes(NONCE_BYTES)): Uint8Array {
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

/** The key of secret params, given its text and those of its former keys with spaces between. */
export function paramsKeyOf(texts: string): Key {
  const [present, ...former] = texts.split(" ");
  return new Key(
    present!,
    "the store",
    former.map((text) => new Key(text, "the store")),
  );
}

/** Where a store's key is kept. */
export interface KeySource {
  /** The key, if there is one yet. Given the `id` of the key that a rotation leads to, it finds that one. */
  find(id?: string): Key | undefined;
  /** Gives the key that is to replace the present one, once that key is safely kept. */
  next(): Key;
  /** Makes the next key the present one if it has this `id`, and says where the present key is. */
  settle(id: string): string;
  /** Makes the key, unless another process just did. */
  create(): Key;
  /** Where it is looked for, for errors. */
  place: string;
}

const newKeyText = (): string => randomBytes(32).toString("base64url");

/** A key that lasts as long as this process, for a store in memory. */
export function memoryKey(): KeySource {
  let key: Key | undefined;
  const create = (): Key => (key ??= new Key(newKeyText(), "memory"));
  return { find: () => key, create, next: create, settle: () => "memory", place: "memory" };
}

function keyInEnvironment(name: string): Key | undefined {
  const text = process.env[name]?.trim();
  return text ? new Key(text, name) : undefined;
}

function keyInFile(file: string): Key | undefined {
  return unless("ENOENT", () => new Key(readFileSync(file, "utf8").trim(), file));
}

function createKeyFile(file: string, text: string): Key {
  const folder = path.dirname(file);
  createHome(folder);
  // A link appears whole and never replaces a file, so of two racing processes both read the winner's key.
  const draft = `${file}.${randomUUID()}`;
  writeFileSync(draft, `${text}\n`, { mode: 0o600, flush: true });
  try {
    unless("EEXIST", () => linkSync(draft, file));
  } finally {
    rmSync(draft);
  }
  syncFolder(folder);
  return keyInFile(file)!;
}

/**
 * `TASKFLOW_SECRET_KEY`, or else `secret.key` in `home`. During a rotation the next key is `TASKFLOW_NEW_SECRET_KEY`,
 * or else `secret.key.new`.
 */
export function storedKey(home: string): KeySource {
  const file = path.join(home, "secret.key");
  const nextFile = `${file}.new`;
  const present = (): Key | undefined => keyInEnvironment("TASKFLOW_SECRET_KEY") ?? keyInFile(file);
  return {
    place: file,
    find(id) {
      // In this order, a key is found even if its file is renamed in between.
      const next = id === undefined ? [] : [keyInEnvironment("TASKFLOW_NEW_SECRET_KEY"), keyInFile(nextFile)];
      return next.find((key) => key?.id === id) ?? present();
    },
    create: () => createKeyFile(file, newKeyText()),
    next() {
      const given = keyInEnvironment("TASKFLOW_NEW_SECRET_KEY");
      if (given) return given;
      if (!keyInEnvironment("TASKFLOW_SECRET_KEY")) return createKeyFile(nextFile, newKeyText());
      throw new TaskflowError(
        "invalid",
        "The key is in TASKFLOW_SECRET_KEY, which this command cannot change. Set TASKFLOW_NEW_SECRET_KEY to a new key (`openssl rand -base64 32`), here and for every server and worker, and run it again.",
      );
    },
    settle(id) {
      if (keyInFile(nextFile)?.id === id) {
        renameSync(nextFile, file);
        syncFolder(home);
      }
      return this.find(id)?.source ?? file;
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
